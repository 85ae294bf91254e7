"""The benchmark's conversations under inspect_ai: CONVERSATIONS JOBS SERVER_COMMAND..."""

import os
import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.scorer import Score, Scorer, Target, accuracy, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import mcp_connection, mcp_server_stdio

TURNS = 3


async def ask(role: str, state: TaskState) -> str:
    transcript = "\n".join(f"{message.role}: {message.text}" for message in state.messages)
    output = await get_model().generate([ChatMessageSystem(content=role), ChatMessageUser(content=transcript)])
    return str(output.completion)


@solver
def conversation(command: list[str]) -> Solver:
    server = mcp_server_stdio(command=command[0], args=command[1:])

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        async with mcp_connection(server):
            for turn in range(TURNS):
                if turn > 0:
                    state.messages.append(ChatMessageUser(content=await ask("You are a person.", state)))
                messages, state.output = await get_model().generate_loop(state.messages, tools=[server])
                state.messages.extend(messages)
        return state

    return solve


@scorer(metrics=[accuracy()])
def judge() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(value='"pass"' in await ask("You judge a conversation.", state))

    return score


def main() -> None:
    conversations, jobs = map(int, sys.argv[1:3])
    os.environ.update(SCRIPTED_BASE_URL=os.environ["OPENAI_BASE_URL"], SCRIPTED_API_KEY="none")
    samples = [Sample(input="A tea.") for _ in range(conversations)]
    task = inspect_ai.Task(dataset=samples, solver=conversation(sys.argv[3:]), scorer=judge())
    [log] = inspect_ai.eval(
        task, model="openai-api/scripted/scripted", max_samples=jobs, max_connections=jobs, display="none"
    )
    if log.results is None or log.results.scores[0].metrics["accuracy"].value != 1:
        sys.exit(f"not every conversation passed: {log.error}")


if __name__ == "__main__":
    main()
