"""Teaching a saved filter a message, in place."""

import re
from pathlib import Path

from oddsmith.analysis.update import curvature_for_updates, update
from oddsmith.errors import OddsmithError, quietly
from oddsmith.filtering.verdict import MailFilter, Verdict
from oddsmith.io.formats.mail.mailboxes import MAIL_START
from oddsmith.io.formats.mail.message import record_of
from oddsmith.model.base import frame_for
from oddsmith.result import file
from oddsmith.result.result import Result
from oddsmith.util.files import locked

_FIRST_BYTES = 2**18


def require_learner(model: Result) -> None:
    """Refuse a model that cannot learn every message."""
    curvature_for_updates(model.of_complete_rows)
    if model.roles.others or model.roles.target.columns != [model.outcome.column]:
        raise OddsmithError("The model's target is not one column. Use oddsmith update.")
    if model.outcome.ham_folders and model.settings.missing != "fill":
        raise OddsmithError(
            f"With missing={model.settings.missing!r}, a message that has no links or no subject "
            "cannot be learnt. Fit the filter again without that option."
        )


def learn(path: Path, message: bytes, is_spam: bool) -> tuple[Verdict, Verdict]:
    """The verdicts before and after. The file is replaced whole, by one learner at a time."""
    if not message.strip():
        raise OddsmithError("The message is empty, so there is nothing to learn.")
    with locked(path):
        before = MailFilter(model := file.load(path))
        outcome = model.outcome
        label = outcome.classes[outcome.event_place if is_spam else 1 - outcome.event_place]
        require_learner(model)
        if outcome.ham_folders and not re.match(MAIL_START, message[:_FIRST_BYTES]):
            raise OddsmithError(
                "This is not a mail message, as it does not begin with headers such as From and "
                "Subject. Give the whole message, as in: oddsmith learn MODEL --spam < FILE."
            )
        record = before.model_record(record_of(message)) | {outcome.column: label}
        with quietly():
            frame = frame_for(model, {name: [cell] for name, cell in record.items()}, None)
            learnt = update(frame, corrects=True)
        file.save(learnt, path)
    return before.verdict(message), MailFilter(learnt).verdict(message)
