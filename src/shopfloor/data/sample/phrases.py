"""The sentences of the sample's listings and instructions. None may hold an attribute, or it would match by chance."""

# Nouns that name a product line.
SERIES = (
    "Atlas", "Beacon", "Canyon", "Delta", "Estuary", "Fjord", "Grove", "Harbor", "Isle", "Juniper",
    "Lagoon", "Meadow", "Nomad", "Orbit", "Prairie", "Quarry", "Ridge", "Summit", "Tundra", "Valley",
)  # fmt: skip

DESCRIPTIONS = (
    "The {series} is the {kind} that {brand} is known for. It is {attributes}.",
    "{brand} spent two years on the {series} {kind}, and the result is {attributes}.",
    "Meet the {series}, our own favourite {kind}: {attributes}.",
    "We asked customers what their ideal {kind} is like. They said {attributes}, so we made the {series}.",
    "This {kind} from the {series} line keeps things simple. It is {attributes}, with nothing you will not use.",
)

CLOSINGS = (
    "It ships in a plain cardboard box.",
    "Send it back within thirty days if it does not suit you.",
    "Each one is checked before it leaves our warehouse.",
    "Questions are answered within one working day, and a leaflet in the box covers the basics.",
    "",
)

BULLETS = (
    "{attribute}, like the best of the {series} line",
    "{attribute}: one less thing to think about",
    "{attribute}, as our customers asked",
    "{attribute} from the first day to the last",
)

LAST_BULLETS = (
    "Backed by the {brand} one-year promise",
    "Packed and sent by {brand}",
    "Part of the {brand} {series} collection",
)

REQUESTS = (
    "i need {thing}{options}.",
    "i'm shopping for {thing}{options}.",
    "please find me {thing}{options}",
    "could you order {thing}{options}",
    "my sister asked for {thing}{options}.",
    "get me {thing}{options}. it is a present.",
    "i have been meaning to buy {thing}{options}.",
    "we could use {thing} around here{options}",
    "help me pick out {thing}{options}.",
)

THINGS = (
    "{attributes} {kind}",
    "{kind} that is {attributes}",
    "{kind}, which has to be {attributes}",
    "good {kind}, ideally {attributes}",
)

OPTION_CLAUSES = (
    " in {values}",
    ". go with {values}",
    ", and make it {values}",
    ". {named} would be best",
    ". choose {named}",
)
