"""Teaching a saved filter a message, in place."""

from pathlib import Path

from oddsmith.analysis.update import update
from oddsmith.errors import OddsmithError, quietly
from oddsmith.filtering.verdict import MailFilter, Verdict
from oddsmith.io.formats.mail.message import record_of
from oddsmith.model.base import frame_for
from oddsmith.result import file
from oddsmith.util.files import locked


def learn(path: Path, message: bytes, is_spam: bool) -> tuple[Verdict, Verdict]:
    """The verdicts before and after. The file is replaced whole, by one learner at a time."""
    if not message.strip():
        raise OddsmithError("The message is empty, so there is nothing to learn.")
    with locked(path):
        before = MailFilter(model := file.load(path))
        outcome = model.outcome
        label = outcome.classes[outcome.event_place if is_spam else 1 - outcome.event_place]
        if model.roles.others or model.roles.target.columns != [outcome.column]:
            raise OddsmithError("The model's target is not one column. Use oddsmith update.")
        record = before.model_record(record_of(message)) | {outcome.column: label}
        with quietly():
            frame = frame_for(model, {name: [cell] for name, cell in record.items()}, None)
            learnt = update(frame, corrects=True)
        file.save(learnt, path)
    return before.verdict(message), MailFilter(learnt).verdict(message)
