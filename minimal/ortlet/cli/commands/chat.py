"""`ortlet chat`: a conversation with a language model."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ortlet.cli.arguments import add_session_options, amount, count, session_options
from ortlet.cli.terminal import complain, remark, say_flowing
from ortlet.errors import Unsupported

if TYPE_CHECKING:
    from ortlet.cli.arguments import Commands
    from ortlet.cli.chat.conversation import Conversation


def add_command(commands: Commands) -> None:
    summary = "talk to a language model"
    parser = commands.add_parser("chat", help=summary, description=summary)
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="a Hugging Face ONNX export or an onnxruntime-genai model, converted or not")
    add("--prompt", metavar="TEXT", help="answer this and stop (default: answer each line that is typed)")
    add("--max-tokens", type=count, metavar="N", help="the longest reply (default: until the model stops)")
    add("--temperature", type=amount, metavar="T", help="0 takes the likeliest token (default: as the folder says)")
    add("--seed", type=count, metavar="N", help="draw the same tokens each time")
    add("--variant", default="", metavar="NAME", help="which of several files to use, such as q4 for model_q4.onnx")
    add_session_options(parser)
    parser.set_defaults(handler=_chat)


def _chat(args: argparse.Namespace) -> None:
    try:
        from ortlet.cli.chat.conversation import Conversation
    except ImportError as error:
        raise Unsupported(f"`ortlet chat` needs the extra: pip install 'ortlet[chat]' ({error})") from None
    from ortlet.generate import ContextFull, ModelFolder

    folder = ModelFolder(args.folder, args.variant)
    changes = {} if args.temperature is None else {"temperature": args.temperature}
    conversation = Conversation(
        folder, session_options(args), folder.sampler(seed=args.seed, **changes), args.max_tokens
    )
    if not conversation.template:
        remark("This model has no chat template, so it continues your text.")
    if args.prompt is not None:
        _answer(conversation, args.prompt)
        return
    while (line := _next_line()) is not None:
        try:
            if line:
                _answer(conversation, line)
        except ContextFull as error:
            complain(f"{error}; a new conversation begins")
            conversation.messages = []


def _next_line() -> str | None:
    try:
        return input("> " if sys.stdin.isatty() else "").strip().removeprefix("\ufeff")
    except EOFError:
        return None
    except UnicodeDecodeError as error:
        raise Unsupported(f"the input is not text in {error.encoding}") from None


def _answer(conversation: Conversation, text: str) -> None:
    try:
        for piece in conversation.reply(text):
            say_flowing(piece)
    finally:
        say_flowing("\n")
    asked, *times = conversation.times
    if len(times) > 1:  # the first token comes with the prompt, so it has no part in the rate
        rate = (len(times) - 1) / (times[-1] - times[0])
        remark(f"{len(times)} tokens, {rate:.1f} tokens a second; the first took {times[0] - asked:.2f} s")
    elif times:
        remark(f"1 token, in {times[0] - asked:.2f} s")
