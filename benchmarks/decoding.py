"""Decoding speed, F1 and memory of quadgen, CTranslate2 and transformers' `generate`, on a CPU.

    python benchmarks/decoding.py PARAPHRASE_MODEL --compact COMPACT_MODEL --data DATA_FOLDER

Every contender decodes the same sentences, in a fresh process, after a warm-up. F1 is on those that come
from Rest15; the rest are MEMD Restaurant's. Only quadgen's time includes reading the text and building quads.
"""

import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path

import click
import psutil

from quadgen.batch.workers import Workers
from quadgen.formats import read_labelled
from quadgen.models.folder import Settings
from quadgen.quads import Quad, Review
from quadgen.scoring import score
from quadgen.targets.grammar import Grammar
from quadgen.targets.parser import Parser
from quadgen.targets.sentences import labelled_sentences
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import View

MAX_TOKENS = 256
CORES = len(psutil.Process().cpu_affinity())


def sources(folder, reviews):
    target_format, tokenizer = Settings.read(folder).targets, WordTokenizer.load(folder)
    words = [target_format.source(View.of(review.text)) for review in reviews]
    return words, [tokenizer.sequence(some) for some in words]


def parsed(folder, reviews, outputs):
    """Quads from free text. One that the template cannot have written counts as a wrong prediction."""
    from tokenizers import Tokenizer

    target_format, tokenizer = (
        Settings.read(folder).targets,
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )
    parser, results = Parser(target_format), []
    for review, tokens in zip(reviews, outputs, strict=True):
        quads = []
        for piece in tokenizer.decode(tokens).split(target_format.template.separator):
            found = parser.parse(piece, View.of(review.text))
            quads += [Quad(category=piece, sentiment="invalid")] if found is None else found
        results.append(Review(review.text, quads))
    return results


# Each contender yields a function from reviews to (seconds, predictions).


@contextmanager
def quadgen(folder, beams=1, precision="auto"):
    with Workers(folder, precision=precision, device="cpu") as workers:
        yield lambda reviews: timed(lambda: list(workers.predict(reviews, beams=beams)))


@contextmanager
def ctranslate2(folder, converted, beams=1):
    sys.modules["torch"] = sys.modules["transformers"] = None  # its converters would add them to its memory
    from ctranslate2 import Translator
    from tokenizers import Tokenizer

    translator = Translator(converted, compute_type="int8", inter_threads=CORES, intra_threads=1)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    # Batches of 32 were quicker than 16 or 64.
    translate = partial(translator.translate_batch, max_batch_size=32, beam_size=beams)

    def run(reviews):
        pieces = [list(map(tokenizer.id_to_token, source)) for source in sources(folder, reviews)[1]]
        seconds, results = timed(lambda: translate(pieces, max_decoding_length=MAX_TOKENS))
        return seconds, parsed(
            folder, reviews, [list(map(tokenizer.token_to_id, r.hypotheses[0])) for r in results]
        )

    yield run


@contextmanager
def generate(folder, constrained=False):
    import torch

    from quadgen.models.pretrained import load_model

    model, tokenizer = load_model(folder).eval(), WordTokenizer.load(folder)
    grammar = Grammar(Settings.read(folder).targets, tokenizer.word, tokenizer.end)

    def decode(words, ids):
        @cache
        def state(row, prefix):
            return state(row, prefix[:-1]).after(prefix[-1]) if prefix else grammar.start(words[row])

        def allowed(row, prefix):
            return state(row, tuple(prefix[1:].tolist())).legal() or [0]

        padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(source) for source in ids], batch_first=True)
        options = {"max_new_tokens": MAX_TOKENS, "prefix_allowed_tokens_fn": allowed if constrained else None}
        return model.generate(padded, attention_mask=padded != 0, **options).tolist()

    def run(reviews):
        words, ids = sources(folder, reviews)
        order, outputs = sorted(range(len(ids)), key=lambda i: len(ids[i])), {}
        started = time.perf_counter()
        for batch in (order[first : first + 64] for first in range(0, len(order), 64)):
            outputs |= zip(batch, decode([words[i] for i in batch], [ids[i] for i in batch]), strict=True)
        return time.perf_counter() - started, parsed(folder, reviews, [outputs[i] for i in range(len(ids))])

    yield run


def timed(work):
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def peak_gb(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


_serving = {}  # in a contender's own process


def start(contender, options, warm_up):
    _serving["context"] = contender(**options)
    _serving["run"] = _serving["context"].__enter__()
    _serving["run"](warm_up)


def serve(reviews):
    return _serving["run"](reviews)


def stop():
    peaks = [peak_gb(process) for process in (psutil.Process(), *psutil.Process().children(recursive=True))]
    _serving["context"].__exit__(None, None, None)
    return peaks


def measure(contenders, reviews):
    """Each contender's times, predictions and peak memories. They take turns, as a machine's pace drifts."""
    with ExitStack() as stack:
        pools = [stack.enter_context(own_process()) for _ in contenders]
        for pool, (_, contender, options, _, repeats) in zip(pools, contenders, strict=True):
            pool.submit(start, contender, options, reviews[-(256 if repeats > 1 else 8) :]).result()
        runs = [[] for _ in contenders]
        for turn in range(max(repeats for *_, repeats in contenders)):
            for pool, some, (*_, repeats) in zip(pools, runs, contenders, strict=True):
                if turn < repeats:
                    some.append(pool.submit(serve, reviews).result())
        return [
            ([seconds for seconds, _ in some], some[0][1], pool.submit(stop).result())
            for pool, some in zip(pools, runs, strict=True)
        ]


def matrix_rates():
    """Multiply-adds a second of one core, on a feed-forward layer's shape, times the number of cores."""
    import torch

    torch.set_num_threads(1)
    x, weight = (torch.randint(0, 60, (rows, 512)) for rows in (512, 2048))
    packed = torch.ops.onednn.qlinear_prepack(weight.to(torch.int8), None)
    int8 = x.to(torch.uint8), 1.0, 0, packed, torch.ones(2048), torch.zeros(2048, dtype=torch.int64)
    products = {
        "int8": partial(
            torch.ops.onednn.qlinear_pointwise, *int8, None, 1.0, 0, torch.float32, "none", [], ""
        ),
        "fp32": partial(torch.mm, x.float(), weight.float().T),
    }
    return {
        name: CORES * 512 * 512 * 2048 / min(timed(product)[0] for _ in range(50))
        for name, product in products.items()
    }


def multiply_adds(folder, predictions, whole_output):
    """What the linear layers need for the sources and for the one target given for each."""
    from quadgen.t5.weights import Weights

    weights, target_format, tokenizer = (
        Weights.read(folder),
        Settings.read(folder).targets,
        WordTokenizer.load(folder),
    )
    sizes = {name: tensor.numel() for name, tensor in weights.tensors.items() if ".block." in name}
    on_source = sum(n for name, n in sizes.items() if name.startswith("encoder") or "DecAttention.k" in name)
    on_source += sum(n for name, n in sizes.items() if "DecAttention.v" in name)
    on_target = sum(sizes.values()) - on_source + whole_output * weights.output.numel()
    valid = [Review(r.text, [q for q in r.quads or () if q.sentiment != "invalid"]) for r in predictions]
    written = [
        target_format.write(sentence, target_format.orders[0])[0]
        for sentence in labelled_sentences(valid, split=False)
    ]
    source_tokens = sum(map(len, sources(folder, predictions)[1]))
    return on_source * source_tokens + on_target * sum(len(tokenizer.sequence(words)) for words in written)


def convert(folder, out):
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(folder)).convert(out, quantization="int8", force=True)


def first_result_seconds(folder, reviews):
    command = [sys.executable, "-m", "quadgen", "predict", str(reviews), "--model", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        seconds, line = timed(process.stdout.readline)
        process.kill()
    assert b"quads" in line
    return seconds


def own_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function, *arguments):
    with own_process() as pool:
        return pool.submit(function, *arguments).result()


@click.command(help=__doc__)
@click.argument("folder", type=Path)
@click.option("--compact", type=Path, help="A model trained alike with the compact template.")
@click.option("--data", type=Path, required=True, help="A folder with asqp/rest15 and memd/restaurant.")
@click.option("--split", default="test", show_default=True, help="The part of Rest15 to score.")
@click.option("--sentences", default=2048, show_default=True)
@click.option("--only", default="", help="Run the contenders whose name has this in it.")
def main(folder, compact, data, split, sentences, only):
    gold = read_labelled(data / f"asqp/rest15/{split}.txt")
    more = data / "memd/restaurant/train.json"
    distinct = {tuple(View.of(r.text).words): r.text for r in gold + read_labelled(more)}
    reviews = [Review(text, whole=True) for text in list(distinct.values())[:sentences]]
    rates = apart(matrix_rates)
    print("Matrix rate, G multiply-adds/s:", {name: round(rate / 1e9) for name, rate in rates.items()})
    print(f"First result after {first_result_seconds(folder, more):.1f} s\n")
    print("| Contender | Sentences/s (range) | F1 | Peak GB: all, largest process | Share of matrix rate |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as converted:
        apart(convert, folder, converted)
        ours = {"folder": folder}
        theirs = ours | {"converted": converted}
        groups = [
            [
                ("quadgen, greedy", quadgen, ours, "int8", 3),
                ("CTranslate2, greedy", ctranslate2, theirs, "int8", 3),
                *([("quadgen, compact, greedy", quadgen, {"folder": compact}, "int8", 3)] if compact else []),
            ],
            [
                ("quadgen, 4 beams", quadgen, ours | {"beams": 4}, "int8", 2),
                ("CTranslate2, 4 beams", ctranslate2, theirs | {"beams": 4}, "int8", 1),
            ],
            [("quadgen, fp32", quadgen, ours | {"precision": "fp32"}, "fp32", 1)],
            [("generate", generate, ours, "fp32", 1)],
            [("generate, constraint callback", generate, ours | {"constrained": True}, "fp32", 1)],
        ]
        chosen = filter(
            None, ([contender for contender in group if only in contender[0]] for group in groups)
        )
        results = (pair for group in chosen for pair in zip(group, measure(group, reviews), strict=True))
        for (name, contender, options, precision, repeats), (times, predictions, peaks) in results:
            by_words = {tuple(View.of(review.text).words): review.quads for review in predictions}
            f1 = score(gold, [Review(r.text, by_words[tuple(View.of(r.text).words)]) for r in gold]).f1
            speeds = sorted(len(reviews) / seconds for seconds in times)
            work = multiply_adds(options["folder"], predictions, contender is not quadgen)
            share = work / statistics.median(times) / rates[precision]
            spread = f" ({speeds[0]:.0f} to {speeds[-1]:.0f})" if repeats > 1 else ""
            memory = f"{sum(peaks):.2f}, {max(peaks):.2f}"
            print(
                f"| {name} | {statistics.median(speeds):.0f}{spread} | {f1:.2f} | {memory} | {share:.0%} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
