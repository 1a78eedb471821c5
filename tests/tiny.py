"""Tiny T5s built from a config, so that tests need no network."""

import string

import torch
import transformers

from quadgen import resources
from quadgen.formats import read_labelled
from quadgen.models.folder import Settings
from quadgen.quads import Schema
from quadgen.targets.format import TargetFormat
from quadgen.targets.template import Template
from quadgen.targets.tokenizer import WordTokenizer
from quadgen.text import View

TRAIN, DEV = (resources.DATA / "sample" / f"{split}.jsonl" for split in ("train", "dev"))
TEMPLATES = resources.names(resources.TEMPLATES)
FAMILIES = ["t5", "flan", "mt5"]


def tokenizer():
    """Whole words of the sample, and single letters for the rest. Like T5's, it lacks braces and ñ."""
    reviews = read_labelled(TRAIN)
    schema = Schema.of(reviews)
    words = {
        word for review in reviews for word in View.of(review.text).words if word.isascii() and word.isalpha()
    }
    words |= {
        *" ".join(schema.categories + schema.sentiments).split(),
        "because",
        "ok",
        "none",
        "NULL",
        "[SSEP]",
    }
    characters = sorted(
        set(string.ascii_letters + string.digits + string.punctuation + "é▁") - set("<\\^{}~`")
    )
    pieces = [(token, 0.0) for token in ("<pad>", "</s>", "<unk>")]
    pieces += [(f"▁{word}", -2.0) for word in sorted(words)] + [(character, -5.0) for character in characters]
    return transformers.T5Tokenizer(vocab=pieces, extra_ids=0)


def word_tokenizer():
    return WordTokenizer(tokenizer().backend_tokenizer)


def model(family="t5", width=32, seed=0, **settings):
    torch.manual_seed(seed)
    settings = {
        "vocab_size": len(tokenizer()),
        "d_model": width,
        "d_kv": width // 4,
        "num_heads": 4,
        "d_ff": 2 * width,
        "num_layers": 2,
        "dropout_rate": 0.0,
        "decoder_start_token_id": 0,
    } | settings
    if family == "t5":
        return transformers.T5ForConditionalGeneration(transformers.T5Config(**settings)).eval()
    if family == "flan":
        config = transformers.T5Config(**settings, feed_forward_proj="gated-gelu", tie_word_embeddings=False)
        built = transformers.T5ForConditionalGeneration(config)
    else:
        built = transformers.MT5ForConditionalGeneration(transformers.MT5Config(**settings))
    built.lm_head.weight = torch.nn.Parameter(torch.randn_like(built.lm_head.weight) / width**0.5)
    return built.eval()


def save_base(folder, *args, **settings):
    model(*args, **settings).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def save_untrained(folder, template="paraphrase", **settings):
    form = TargetFormat.fit(Template.load(template), Schema.of(read_labelled(TRAIN)))
    Settings(targets=form).write(save_base(folder, **settings))
    return folder
