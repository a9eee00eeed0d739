"""A shopper for generated cart tasks that reads only pages. It shows that an instruction says all that is checked."""

import re
from contextlib import suppress
from itertools import pairwise

PRODUCT = r'"(.+?)"(?: \(((?:(?!\) (?:and|or) ).)+?: .+?)\))?'


class NotOfferedError(Exception):
    pass


class Shopper:
    def __init__(self, suite, task):
        self.suite, self.state = suite, suite.reset(task)

    @property
    def nodes(self):
        return self.suite.page(self.state).nodes

    def act(self, action):
        self.state = self.suite.step(self.state, action)
        assert self.state.valid, action

    def click(self, *names):
        for name in names:
            self.act(f"click[{name}]")

    def shop(self):
        request = self.nodes[2].text.partition(" Change nothing else")[0]
        with suppress(NotOfferedError):
            self.follow(request)
            self.click("finish")
            return self.state
        self.click("cannot be done")
        return self.state

    def follow(self, request):
        if found := re.fullmatch(r"Place one order for (.+)\. The total must be at most \$([\d.]+)\.", request):
            self.order(self.within(found[1], cents(found[2])))
        elif found := re.fullmatch(r"Place one order for just (.+)\. Afterwards the cart .+", request):
            wanted, held = self.listed(found[1]), self.empty_cart()
            self.order(wanted)
            self.add(held)
        elif found := re.fullmatch(r"Place one order for (.+)\.", request):
            self.order(self.listed(found[1]))
        elif found := re.fullmatch(r"(?:Put|Add) (.+) (?:in|to) the cart[,.] .+", request):
            self.add(self.listed(found[1]))
        elif found := re.fullmatch(r"The cart is wrong. Make it hold exactly (.+), and place no order\.", request):
            wanted = self.listed(found[1])
            self.empty_cart()
            self.add(wanted)
        else:
            pattern = r'Cancel (?:order (\d+)|the order that holds "(.+)"), and place one new order (?:for (.+)|%s)\.'
            found = re.fullmatch(pattern % "with the same items, but with (.+) in place of that product", request)
            self.replace(*found.groups())

    def replace(self, number, title, alone, among):
        wanted = self.listed(alone or among)
        self.click("orders")
        parts = re.split(r"(?m)^Order (\d+)$", "\n".join(node.text for node in self.nodes))
        orders = dict(zip(parts[1::2], map(lines_in, parts[2::2]), strict=True))
        (number,) = [number] if number else [key for key, held in orders.items() if title in [t for t, _, _ in held]]
        self.click(f"cancel order {number}")
        self.order(wanted + [line for line in orders[number] if among and line[0] != title])

    def within(self, words, budget):
        if found := re.fullmatch(f"as many of {PRODUCT} as the budget allows, and at least one", words):
            choices = [[(found[1], found[2], budget // self.choose(found[1], found[2]))]]
        else:
            found = re.fullmatch(r"(?:(.+) and for )?(\d+) of just one of these: (.+)", words)
            fixed = self.listed(found[1]) if found[1] else []
            names = re.split(r'(?<=[")]) or (?=")', found[3])
            choices = [[*fixed, (*re.fullmatch(PRODUCT, name).groups(), int(found[2]))] for name in names]
        fitting = [lines for lines in choices if 0 < sum(self.choose(t, o) * n for t, o, n in lines) <= budget]
        if not fitting:
            raise NotOfferedError
        (only,) = fitting
        return only

    def listed(self, words):
        """The lines asked for, each of which the shop is seen to offer."""
        found = [re.fullmatch(rf"(\d+) of {PRODUCT}", part) for part in re.split(r' and (?=\d+ of ")', words)]
        for each in found:
            self.choose(each[2], each[3])
        return [(each[2], each[3], int(each[1])) for each in found]

    def choose(self, title, options):
        """Open the product, click its options and give its price."""
        self.act(f"search[{re.sub(r'[][<]', ' ', title)}]")
        (asin,) = [a.text for a, b in pairwise(self.nodes) if a.role == "product" and plain(b.text) == title]
        self.click(asin)
        for pair in re.split(r"; (?=[\w ]+: )", options) if options else ():
            group, _, value = pair.translate(str.maketrans("[]", "()")).partition(": ")
            offered = [node.text for node in self.nodes if node.role == "option" and node.group == group]
            if not (labels := {value, f"{group}: {value}"}.intersection(offered)):
                raise NotOfferedError
            self.click(*labels)
        return cents(next(node.text for node in self.nodes if node.role == "price").removeprefix("Price: $"))

    def add(self, lines):
        for title, options, count in lines:
            self.choose(title, options)
            self.click("add to cart")
            self.click(*[f"increase item {len(self.cart())}"] * (count - 1))

    def order(self, lines):
        self.add(lines)
        self.click("place order")

    def cart(self):
        self.click("cart")
        return lines_in("\n".join(node.text for node in self.nodes))

    def empty_cart(self):
        held = self.cart()
        self.click(*["remove item 1"] * len(held))
        return held


def lines_in(text):
    found = re.findall(r"(?m)^(?:Item \d+|Status: \w+|\$.+ each)\n(?!Total)(.+)\n(?:(.+)\n)?Quantity: (\d+)$", text)
    return [(plain(title), options, int(count)) for title, options, count in found]


def plain(text):
    return " ".join(text.split())


def cents(dollars):
    return round(float(dollars) * 100)
