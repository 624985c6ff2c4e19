import agentyard
from agentyard import Message, Outcome, Skill


@agentyard.agent(
    name="Echo",
    description="Returns the parts that it was sent.",
    skills=[
        Skill("echo", "Echo", "Returns any text, file or data unchanged.", tags=["echo", "test"], examples=["hello"])
    ],
)
def handle(message: Message) -> Outcome:
    return agentyard.completed("", message.parts)
