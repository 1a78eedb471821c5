"""Tiny encoders built from a config, and corpora small enough to be learned by heart."""

import importlib.util
import json
import string

import pytest
import torch
import transformers
from tokenizers import pre_tokenizers

from quadgen.text import View

needs_spacy = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["spacy", "en_core_web_sm"])),
    reason="spaCy's model is not installed",
)

QUADS = {
    "The onion soup was very good.": [("onion soup", "food", "very good", "Up")],
    "The soup was cold but the staff were kind.": [
        ("soup", "food", "cold", "Down"),
        ("staff", "service", "kind", "Up"),
    ],
    "Rude waiters and stale bread.": [
        ("waiters", "service", "Rude", "Down"),
        ("bread", "food", "stale", "Down"),
    ],
    "It was very good!": [(None, "food", "very good", "Up")],
    "The waiter never came.": [("waiter", "service", None, "Down")],
    "We came at six.": [],
}
PAIRS = {
    "the rain stopped, so we were glad, and we went out.": [("so we were glad", "the rain stopped")],
    "we went out, she was sad, as the cat had gone.": [("she was sad", "as the cat had gone")],
    "the rain stopped, so we were glad, we came at six, she was sad, as the cat had gone.": [
        ("so we were glad", "the rain stopped"),
        ("she was sad", "as the cat had gone"),
    ],
    "we came at six, and we went out.": [],
}


def save_corpus(path, kind):
    corpus, names = {
        "quads": (QUADS, ("aspect", "category", "opinion", "sentiment")),
        "pairs": (PAIRS, ("emotion", "cause")),
    }[kind]
    records = [
        {"text": text, kind: [dict(zip(names, label, strict=True)) for label in labels]}
        for text, labels in corpus.items()
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def save_encoder(folder, family="bert"):
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    if family == "bert":
        words = sorted({word for text in QUADS | PAIRS for word in View.of(text.lower()).words})
        letters = [
            *string.ascii_lowercase,
            *(f"##{letter}" for letter in string.ascii_lowercase),
            *"雨停了很高兴",
        ]
        vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters]
        tokenizer = transformers.BertTokenizer(vocab={token: n for n, token in enumerate(vocabulary)})
        config = transformers.BertConfig(vocab_size=len(tokenizer), **shape)
    else:
        vocabulary = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        tokenizer = transformers.RobertaTokenizer(vocab={t: n for n, t in enumerate(vocabulary)}, merges=[])
        config = transformers.RobertaConfig(vocab_size=len(tokenizer), type_vocab_size=1, **shape)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
