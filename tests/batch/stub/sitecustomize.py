"""On the PYTHONPATH of a new process, this puts a quick stand-in in the place of the extractor.

Tests of processes then cost no import of torch. A review's text tells the stand-in what to do.
"""

import os
import sys
import time
import types
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path


class Extractor:
    @classmethod
    def from_pretrained(cls, folder, *, device, precision):
        extractor = cls()
        extractor.device, extractor.precision = device, "int8" if precision == "auto" else precision
        return extractor

    def predict(self, reviews, **options):
        return [self._predict(review, options) for review in reviews]

    def _predict(self, review, options):
        from quadgen import Quad, QuadgenError, Span

        if review.text == "die":
            os._exit(9)
        if review.text == "die while replying":
            Connection._send = lambda self, data: (os.write(self.fileno(), data[:10]), os._exit(9))
        if review.text == "refuse":
            raise QuadgenError("the model cannot be used")
        while review.text == "wait" and "STUB_WAITING" in os.environ:
            Path(os.environ["STUB_WAITING"]).touch()
            time.sleep(0.05)
        if review.text.startswith("describe"):
            about = {
                "pid": os.getpid(),
                "threads": os.environ["OMP_NUM_THREADS"],
                "device": self.device,
                **options,
            }
            return replace(review, quads=[], fields=about)
        word = review.text.partition(" ")[0]
        return replace(review, quads=[Quad(Span(word, 0, len(word)), "food", None, "positive", 0.5)])


sys.modules["quadgen.extractor"] = types.ModuleType("quadgen.extractor")
sys.modules["quadgen.extractor"].Extractor = Extractor
