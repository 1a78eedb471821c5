"""Each system's arithmetic, on cases worked out by hand or by brute force."""

import math
from itertools import pairwise, product

import numpy as np
import pytest
import torch
import transformers

from quadgen.models import syntax
from quadgen.models.baselines import cmla, csae, ecpe, layers, lcfs, ote_mtl
from quadgen.models.baselines.clauses import clauses_of
from quadgen.models.baselines.crf import Crf
from quadgen.models.baselines.encoder import Encoder
from quadgen.models.baselines.tagging import runs_of, tags_of
from quadgen.models.baselines.vectors import WordVectors
from quadgen.models.folder import BaselineSettings
from quadgen.quads import Schema
from quadgen.targets.sentences import IndexedQuad
from quadgen.text import View
from tests.models.baselines import toy


def tags(letters):
    return ["OBI".index(letter) for letter in letters]


def set_weights(module, **values):
    module.load_state_dict({name.replace("__", "."): torch.tensor(v) for name, v in values.items()})


def test_tags_and_runs():
    assert tags_of([(1, 3), (3, 4)], 5) == tags("OBIBO")
    assert runs_of(tags("IOBIBOII")) == [(0, 1), (2, 4), (4, 5), (6, 8)]


def test_a_pass_holds_items_of_like_length(monkeypatch):
    monkeypatch.setattr(layers, "_WORDS_A_PASS", 18)
    items, passes = [(2, 5), (9, 1), (3, 3), (8, 1)], []  # each a length and a number of rows

    def work(some):
        passes.append(some)
        return some

    assert layers.in_passes(work, items, lambda item: item[0], lambda item: item[1]) == items
    assert passes == [[(9, 1), (8, 1)], [(3, 3), (2, 5)]]


def test_the_biaffine_scorer():
    scorer = ote_mtl.Biaffine(2, 2)
    # W_0 is the identity and b_0 is 0. W_1 a = (a_2, 2 a_1), and b_1 = (1, -1).
    set_weights(scorer, affine__weight=[[1, 0], [0, 1], [0, 1], [2, 0]], affine__bias=[0, 0, 1, -1])
    aspects, opinions = torch.tensor([[[1.0, 2], [0, 1]]]), torch.tensor([[[3.0, 4], [1, 0]]])
    assert scorer(aspects, opinions).tolist() == [[[[11, 13], [1, 3]], [[4, 2], [0, 2]]]]


def test_triplets_are_read_leftwards_from_their_links():
    # The onion soup was very good , bread not
    links = torch.tensor([0.8, 0.1, 0.1]).repeat(9, 9, 1)
    links[2, 5], links[7, 8] = torch.tensor([0.25, 0.25, 0.5]), torch.tensor([0.125, 0.75, 0.125])
    assert ote_mtl.triplets(links, tags("OBIOOOOOO"), tags("OOOOBIOOB"), ["down", "up"]) == {
        IndexedQuad((1, 3), None, (4, 6), "up"): 0.5,
        IndexedQuad((7, 8), None, (8, 9), "down"): 0.75,
    }


@pytest.mark.parametrize(
    ("letters", "run"),
    [("BIBI", (2, 4)), ("BIIB", (3, 4)), ("BOII", (2, 4)), ("IIII", (0, 4)), ("BIIO", (3, 4))],
)
def test_a_term_stops_at_the_first_tag_that_is_not_inside(letters, run):
    assert ote_mtl.term_ending_at(3, tags(letters)) == run


def test_the_coupled_attention_follows_its_equations():
    torch.manual_seed(0)
    pair, h = [cmla.CoupledAttention(3, 2) for _ in range(2)], torch.randn(2, 5, 3)
    for kind in pair:
        for weight in kind.parameters():
            torch.nn.init.normal_(weight)
    weights = [{name: w.detach().double().numpy() for name, w in kind.named_parameters()} for kind in pair]

    def gru(w, features):
        state = np.zeros(4)
        for x in features:
            given = np.split(w["gru.weight_ih_l0"] @ x + w["gru.bias_ih_l0"], 3)
            kept = np.split(w["gru.weight_hh_l0"] @ state + w["gru.bias_hh_l0"], 3)
            reset, update = (1 / (1 + np.exp(-given[n] - kept[n])) for n in (0, 1))
            state = (1 - update) * np.tanh(given[2] + reset * kept[2]) + update * state
            yield state

    def layer(w, words, own, other):
        features = [np.tanh([x @ G @ own for G in w["G"]] + [x @ D @ other for D in w["D"]]) for x in words]
        r = np.array(list(gru(w, features)))
        e = np.exp(r @ w["v.weight"][0])
        return r, np.tanh(w["V.weight"] @ own) + e / e.sum() @ words

    words, (aspect, opinion) = h[1, :3].numpy(), weights  # a sentence of three words, padded to five
    next_aspect = layer(aspect, words, aspect["u"], opinion["u"])[1]
    next_opinion = layer(opinion, words, opinion["u"], aspect["u"])[1]
    expected = (
        layer(aspect, words, next_aspect, next_opinion),
        layer(opinion, words, next_opinion, next_aspect),
    )
    found = cmla.coupled_layers(pair, h, torch.arange(5) < torch.tensor([[5], [3]]), layers=2)
    for r, (wanted, _) in zip(found, expected, strict=True):
        np.testing.assert_allclose(r[1, :3].detach(), wanted, atol=1e-5)


def test_the_crf_agrees_with_counting_every_path():
    torch.manual_seed(0)
    crf, emissions, lengths = Crf(3).requires_grad_(False), torch.randn(3, 4, 3), [4, 2, 1]
    for weight in crf.parameters():
        weight.normal_(std=2)
    mask, given = torch.arange(4) < torch.tensor(lengths)[:, None], torch.randint(3, (3, 4))
    for row, length in enumerate(lengths):
        scores = {
            path: float(crf.opening[path[0]] + crf.closing[path[-1]])
            + sum(float(emissions[row, word, tag]) for word, tag in enumerate(path))
            + sum(float(crf.transitions[step]) for step in pairwise(path))
            for path in product(range(3), repeat=length)
        }
        expected = scores[tuple(given[row, :length].tolist())] - math.log(sum(map(math.exp, scores.values())))
        assert float(crf(emissions, mask, given)[row]) == pytest.approx(expected, abs=1e-4)
        assert tuple(crf.likeliest(emissions, mask)[row, :length].tolist()) == max(scores, key=scores.get)


# was(3) has soup(2), cold(4) and in(5); soup has The(0) and onion(1); in has room(7), which has the(6).
WORDS = ("The", "onion", "soup", "was", "cold", "in", "the", "room")
HEADS = [2, 2, 3, 3, 3, 3, 7, 5]
RELATIONS = ["det", "compound", "nsubj", "ROOT", "acomp", "prep", "det", "pobj"]


def test_syntactic_distance_and_the_two_kinds_of_focus():
    assert lcfs.syntactic_distances(HEADS, (6, 7)) == [5, 5, 4, 3, 4, 2, 0, 1]
    distances = lcfs.syntactic_distances(HEADS, (1, 3))
    assert distances == [1, 0, 0, 1, 2, 2, 4, 3]
    assert lcfs.focus(distances, 2, "cdm") == [1, 1, 1, 1, 1, 1, 0, 0]
    assert lcfs.focus(distances, 2, "cdw") == [1, 1, 1, 1, 1, 1, 6 / 8, 7 / 8]


@pytest.mark.parametrize(("variant", "far"), [("cdm", 0), ("cdw", 2 / 3)])
def test_lcfs_gives_each_aspect_of_a_batch_what_the_papers_steps_give_it_alone(bert, variant, far):
    labels = Schema(("aspect", "sentiment"), sentiments=("Down", "Up"))
    settings = BaselineSettings(system="lcfs", variant=variant, focus_distance=1, labels=labels)
    model = lcfs.Classifier(Encoder.pretrained(str(bert)), settings).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)

    def loss(sentence, aspect, weights, label):
        local = model.encoder.model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state[0]
        whole = model.encoder.model(**tokenizer(sentence, aspect, return_tensors="pt")).last_hidden_state[0]
        focused = torch.zeros_like(whole)
        focused[: len(local)] = local * torch.tensor(weights)[:, None]
        joined = model.join(torch.cat([focused, whole], dim=1))
        return -model.output(model.attention(joined, joined, joined)[0][0].tanh()).log_softmax(dim=0)[label]

    # Each tree is a chain, and `soups` is two tokens.
    both = [IndexedQuad((0, 1), sentiment="Up"), IndexedQuad((2, 3), sentiment="Down")]
    batch = [
        csae.Parsed(("staff", "were", "soups"), both, syntax.Tree([], [1, 1, 1], [])),
        csae.Parsed(("onion", "soup"), [IndexedQuad((0, 2), sentiment="Up")], syntax.Tree([], [1, 1], [])),
    ]
    expected = (
        loss("staff were soups", "staff", [1, 1, 1, far, far, 1], 1)
        + loss("staff were soups", "soups", [1, far, 1, 1, 1, 1], 0)
        + loss("onion soup", "onion soup", [1, 1, 1, 1], 1)
    )
    torch.testing.assert_close(model(batch), expected)


def test_dependency_contexts_collapse_prepositions():
    found = list(csae.contexts(WORDS, syntax.Tree([], HEADS, RELATIONS)))
    assert {context for word, context in found if word == "was"} == {
        "soup/nsubj",
        "cold/acomp",
        "room/prep_in",
    }
    assert {context for word, context in found if word == "room"} == {"the/det", "was/prep_in-1"}
    assert "in" not in dict(found)


def test_words_with_the_same_contexts_get_the_same_dependency_vector():
    tree = syntax.Tree([], [1, 1], ["amod", "ROOT"])
    sentences = [("hot", "soup"), ("hot", "tea"), ("rude", "staff")]
    vectors = csae.dependency_vectors([csae.Parsed(words, [], tree) for words in sentences])
    soup, tea, staff = vectors([("soup", "Tea", "staff")])[0][0].detach()
    assert [float(torch.cosine_similarity(soup, x, dim=0)) for x in (tea, staff)] == pytest.approx(
        [1, 0], abs=1e-5
    )


@toy.needs_spacy
def test_the_parser_takes_our_words_as_one_tree():
    words = tuple(View.of("The soup wasn't hot. We left.").words)
    tree = syntax.parse([words])[words]
    assert tree.relations.count("ROOT") == 1
    assert (syntax.PARTS_OF_SPEECH[tree.tags[1]], words[tree.heads[1]]) == ("NOUN", "was")


def test_the_pair_filter():
    pairs = ecpe.PairFilter(1, 1)
    by_distance = [[{-1: 1.0, 0: 0.5, 10: -9.0}.get(distance, -2.0)] for distance in range(-10, 11)]
    set_weights(pairs, distances__weight=by_distance, regression__weight=[[1, 2, 1]], regression__bias=[-1])
    vectors = torch.tensor([[0.0], [1.0], [-1.0], *[[3.0]] * 12])
    document = ecpe.Candidates([], vectors, [(1, 0), (1, 1), (1, 2), (1, 14)], {(1, 0), (1, 2)})
    logits = [1 + 0 + 1 - 1, 1 + 2 + 0.5 - 1, 1 - 2 - 2 - 1, 1 + 6 - 9 - 1]
    right, wrong, missed, refused = (1 / (1 + math.exp(-logit)) for logit in logits)
    assert pairs.kept(document) == pytest.approx({(1, 0): right, (1, 1): wrong})
    assert pairs([document]).item() == pytest.approx(-math.log(right * (1 - wrong) * missed * (1 - refused)))


@pytest.mark.parametrize(
    ("variant", "moved"), [("indep", [True, False]), ("inter-ec", [True, True]), ("inter-ce", [True, True])]
)
def test_only_an_interactive_second_branch_hears_the_first(variant, moved):
    torch.manual_seed(0)
    labeller = ecpe.ClauseLabeller(WordVectors.of_words({"a": torch.ones(2)}), variant).eval()
    before = labeller.logits([[("a",), ("a", "b")]])[0]
    labeller.outputs[0].bias.data += torch.tensor([0.0, 4.0])
    change = (labeller.logits([[("a",), ("a", "b")]])[0] - before)[:, 0, 0, 1].tolist()
    first, second = reversed(change) if variant == "inter-ce" else change
    assert [first == pytest.approx(4), second != 0] == moved


def test_clauses_end_at_punctuation_and_lines():
    def clauses(text, **options):
        return [c.span((0, len(c.words))).text for c in clauses_of(View.of(text), **options)]

    text = "雨停了，很高兴。At 10:30, it cost 3.5!!\n\nwe left"
    assert clauses(text, at_marks=True) == ["雨停了", "很高兴", "At 10:30", "it cost 3.5", "we left"]
    assert clauses(text, at_marks=False) == text.split("\n\n")
    assert [len(clause.split()) for clause in clauses("a " * 130, at_marks=True)] == [120, 10]


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_the_encoder_reads_words_as_its_tokenizer_would(tmp_path, family):
    encoder = Encoder.pretrained(str(toy.save_encoder(tmp_path, family))).eval()
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(" cold soups.", return_tensors="pt")
    encoded = encoder([("the", "staff", "were", "very", "rude", "indeed"), ("cold", "soups", ".")])
    expected = encoder.model(**inputs).last_hidden_state[0]
    torch.testing.assert_close(encoded.states[1, : len(expected)], expected)
    assert encoded.edges[1] == {"bert": [1, 2, 4, 5], "roberta": [1, 6, 12, 13]}[family]
    if family == "bert":
        inputs = transformers.AutoTokenizer.from_pretrained(tmp_path)(
            "cold soups", "soups", return_tensors="pt"
        )
        assert inputs["token_type_ids"].tolist() == [[0, 0, 0, 0, 0, 1, 1, 1]]
        paired = encoder([("cold", "soups")], [("soups",)]).states
        torch.testing.assert_close(paired, encoder.model(**inputs).last_hidden_state)
    longest = ("stuckkeyyyyyyyyyyyy",) * 250
    assert encoder([longest], [longest]).words().shape[1] == 250
