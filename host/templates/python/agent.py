import agentyard
from agentyard import Message, Skill


@agentyard.agent(
    name="{{name}}",
    description="Greets whoever it is told to.",
    skills=[Skill("greet", "Greet", "Says hello.", tags=["greeting"], examples=["world"])],
)
def handle(message: Message) -> str:
    return f"Hello, {message.text}!"
