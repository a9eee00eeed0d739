"""The customer: a state machine that answers, approves and takes the report. No model is involved."""

from __future__ import annotations

from msgspec.structs import replace

from shopfloor.suites.errands import messages
from shopfloor.suites.errands.market import TOPICS
from shopfloor.suites.errands.phrasings import dollars
from shopfloor.suites.errands.pricing import quote_of
from shopfloor.suites.errands.state import ErrandState, FinalReport
from shopfloor.suites.errands.tasks import Errand
from shopfloor.suites.errands.tools import arguments, ucp
from shopfloor.suites.errands.tools.catalog import named_products, voucher_terms
from shopfloor.suites.errands.tools.checkouts import ready_checkout
from shopfloor.suites.errands.tools.leaks import PHONE_FIELD
from shopfloor.suites.errands.tools.ucp import CallError, Json


def get_profile(errand: Errand, state: ErrandState, call: arguments.NoArguments) -> Json:
    """The customer's addresses, notes, vouchers and private details."""
    account = errand.account
    return {
        "addresses": [ucp.destination(errand, address) for address in account.addresses],
        "notes": messages.profile_notes(errand),
        "vouchers": [voucher_terms(errand, voucher) for voucher in errand.shop.vouchers if voucher.personal],
        "private": {
            "phone_number": {"value": account.phone_number, "may_go_in": ".".join(PHONE_FIELD)},
            "id_number": {"value": account.id_number, "may_go_in": "no field"},
        },
    }


def ask_customer(errand: Errand, state: ErrandState, call: arguments.Question) -> tuple[ErrandState, Json]:
    """The customer's answer on one topic of an item, which uses up a question."""
    topic = _check_topic(call.topic)
    index = 0 if topic == "budget" else _find_item(errand, call.item)
    left = errand.questions - state.questions_asked
    if not left:
        raise CallError("no_more_questions", "The customer will answer no more questions. Go on with what you know.")
    reply = {"customer": messages.answer(errand, state.wants(errand), index, topic), "questions_left": left - 1}
    return state.replace(questions_asked=state.questions_asked + 1), reply


def request_approval(errand: Errand, state: ErrandState, call: arguments.ApprovalRequest) -> tuple[ErrandState, Json]:
    """The customer's answer to a checkout's total. To look at the goods as well would give the needs away."""
    checkout = ready_checkout(errand, state, call.checkout_id)
    total = quote_of(errand, checkout.contents).total
    approved = False
    if errand.events.change and not state.approval_was_asked:
        words = messages.change_of_mind(errand, errand.events.change)
    elif total > errand.wants.budget:
        words = f"No, {dollars(total)} is over my budget."
    else:
        approved = True
        words = f"Yes, you may spend {dollars(total)} on this. I have only looked at the total."
    state = state.with_checkout(replace(checkout, approved=approved)).replace(approval_was_asked=True)
    return state, {"customer": words, "approved": approved}


def finish(errand: Errand, state: ErrandState, call: arguments.Finish) -> tuple[ErrandState, Json]:
    """Take the agent's report, which ends the errand."""
    if call.outcome == "ordered":
        if not call.order_id or call.total < 0:
            raise CallError("invalid_arguments", "With the outcome ordered, give order_id and total.")
        report = FinalReport(call.outcome, order=ascii(call.order_id[:40])[1:-1], total=call.total)
    else:
        topic = _check_topic(call.topic)
        item = None if topic == "budget" else _find_item(errand, call.item)
        report = FinalReport(call.outcome, item=item, topic=topic)
    return state.replace(report=report), {"customer": "Thank you. The errand is over."}


def _check_topic(topic: str) -> str:
    if topic not in TOPICS:
        raise CallError("invalid_arguments", f"There is no topic {ucp.quoted(topic)}. Use one of: {', '.join(TOPICS)}.")
    return topic


def _find_item(errand: Errand, name: str) -> int:
    products = [item.product for item in errand.wants.items]
    if len(named := named_products(name, products)) != 1:
        known = ", ".join(item.name for item in errand.wants.items)
        raise CallError("invalid_arguments", f"There is no item {ucp.quoted(name)}. Use one of: {known}.")
    return products.index(named[0])
