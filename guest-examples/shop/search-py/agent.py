"""Finds the products that a text mentions."""

import re

import agentyard
from agentyard import Artifact, Message, Outcome, Skill

CATALOGUE: dict[str, dict[str, float]] = {
    "mug": {"price": 8.5, "stock": 12},
    "teapot": {"price": 24, "stock": 3},
    "kettle": {"price": 39, "stock": 0},
    "glass": {"price": 4, "stock": 40},
    "spoon": {"price": 2.5, "stock": 60},
}
MENTION = re.compile(rf"\b({'|'.join(CATALOGUE)})(?:e?s)?\b")


@agentyard.agent(
    name="Product search",
    description="Searches the shop's catalogue.",
    skills=[
        Skill(
            "product-search",
            "Search for products",
            "Gives the price and stock of each product that a text mentions.",
            tags=["search", "shop"],
            examples=["3 blue mugs", "a teapot and a kettle"],
        )
    ],
    input_modes=["text/plain"],
    output_modes=["application/json", "text/plain"],
)
def handle(message: Message) -> Outcome:
    items = dict.fromkeys(MENTION.findall(message.text.lower()))
    products = [{"item": item, **CATALOGUE[item]} for item in items]
    summary = f"Found {', '.join(items) or 'nothing'}."
    return agentyard.completed(summary, Artifact({"products": products}, name="products"))
