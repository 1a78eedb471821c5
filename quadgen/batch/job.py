"""One run over a whole input: check it, predict with a progress bar, and write every row once."""

import hashlib
import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from quadgen.batch.journal import Journal
from quadgen.batch.progress import Summary, progress, suggesting_fast
from quadgen.errors import QuadgenError
from quadgen.files import writing_to
from quadgen.formats import check_writable, to_record, write_reviews
from quadgen.formats.json_text import dumps
from quadgen.formats.spool import Spool, temporary_spool
from quadgen.models import folder as model_folder
from quadgen.models import hub
from quadgen.models.options import PredictOptions
from quadgen.quads import Review

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checked:
    _spool: Spool
    count: int
    # Of what was read, not of a file: it serves for a pipe, and follows --text-column and --encoding.
    digest: str

    def __iter__(self) -> Iterator[Review]:
        return iter(self._spool)


@contextmanager
def checked(reviews: Iterable[Review], folder: Path | None = None) -> Iterator[Checked]:
    """Keep the reviews in a nameless temporary file in `folder`."""
    with temporary_spool(folder) as spool, closing(progress(reviews, "Checking")) as reviews:
        count, digest = 0, hashlib.sha256()
        for review in reviews:
            spool.append(review)
            digest.update(ascii((review.text, dict(review.fields), review.whole)).encode())
            count += 1
        yield Checked(spool, count, digest.hexdigest())


class Predictor(Protocol):
    """`Workers` or `Ranks`."""

    folder: Path
    device: str

    def predict(self, reviews: Iterable[Review], **options: Any) -> Iterator[Review]: ...

    def precision_used(self) -> str: ...


@dataclass(frozen=True)
class Job:
    predictor: Predictor
    options: PredictOptions = field(default_factory=PredictOptions)

    def predict(self, reviews: Iterable[Review]) -> Iterator[Review]:
        return self.predictor.predict(reviews, **vars(self.options))

    def to_stream(self, reviews: Iterable[Review], stream: BinaryIO) -> Summary:
        """Write JSON lines as the results come."""
        summary = Summary()
        # On a terminal the results show the progress, and a bar would garble them.
        with checked(reviews) as rows, closing(self._predict_from(0, rows, stream.isatty())) as results:
            write_stream(summary.counting(results), stream)
        return summary

    def to_file(self, reviews: Iterable[Review], output: Path, resume: bool = False) -> Summary:
        """Keep the results in a journal, and turn it into `output` once every review has one."""
        check_writable(output)
        if output.is_dir():
            raise QuadgenError(f"{output} is a folder. Give the output a file name.")
        output = output.resolve() if output.is_symlink() else output
        output.parent.mkdir(parents=True, exist_ok=True)
        journal, summary = Journal(output), Summary()
        with writing_to(output), journal.locked():
            if journal.has_results() and not resume:
                raise QuadgenError(
                    f"{journal.path} holds the work of an unfinished run. "
                    "Add --resume to finish it, or delete that file to start afresh."
                )
            with checked(reviews, output.parent) as rows:
                done = self._resume(journal, rows) if resume else None
                with _keeping(journal):
                    with closing(self._predict_from(done or 0, rows)) as results:
                        first = list(islice(results, 1))  # by now the precision is known without a wait
                        if done is None:
                            journal.start(self._identity(rows))
                        journal.extend(chain(first, results))
                    with closing(progress(journal.results(rows), "Writing", rows.count)) as results:
                        write_reviews(summary.counting(results), output)
            journal.path.unlink()
        return summary

    def _resume(self, journal: Journal, rows: Checked) -> int | None:
        """How many reviews the journal has already, if there is one."""
        if not journal.has_results():
            logger.info("There is no unfinished run to resume: starting from the first row.")
            return None
        done = journal.resume(self._identity(rows))
        logger.info("Resuming after %s of %s reviews.", f"{done:,}", f"{rows.count:,}")
        return done

    def _identity(self, rows: Checked) -> dict[str, Any]:
        return {
            "the input": rows.digest,
            "the model": _model_digest(self.predictor.folder),
            "quadgen's version": version("quadgen"),
            **self.options.as_flags(),
            # On another machine `auto` may stand for another, with other results.
            "--precision": self.predictor.precision_used(),
        }

    def _predict_from(self, done: int, rows: Checked, quiet: bool = False) -> Generator[Review, None, None]:
        results = self.predict(islice(rows, done, None))
        if self.predictor.folder == hub.BUILT_IN_FOLDER and self.predictor.device == "cpu":
            results = suggesting_fast(results, rows.count - done)
        return progress(results, "Predicting", rows.count, done, quiet)


def write_stream(reviews: Iterable[Review], stream: BinaryIO) -> None:
    for review in reviews:
        stream.write(f"{dumps(to_record(review))}\n".encode())
        stream.flush()


@contextmanager
def _keeping(journal: Journal) -> Iterator[None]:
    """However a run stops, say what is kept of it."""
    try:
        yield
    except BaseException:
        if journal.has_results():
            logger.warning("The results so far are in %s. Add --resume to go on from them.", journal.path)
        else:
            journal.path.unlink(missing_ok=True)
        raise


def _model_digest(folder: Path) -> str:
    """Of the weights, tokenizer and settings: a model may be moved, and its card edited."""
    digest = hashlib.sha256()
    for path in model_folder.model_files(folder):
        if path.suffix != ".md":
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
