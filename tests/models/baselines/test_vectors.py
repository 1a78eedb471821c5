import pytest
import torch

from quadgen import QuadgenError
from quadgen.models.baselines import vectors
from quadgen.models.baselines.vectors import WordVectors


def read(tmp_path, content, used=("Soup",)):
    (tmp_path / "vectors.txt").write_bytes(content.encode())
    return WordVectors.read(str(tmp_path / "vectors.txt"), used)


@pytest.mark.parametrize(
    "content",
    [
        "soup 1 2\ntea 3 4\n",
        "2 2\nsoup 1 2 \ntea 3 4 \n",
        "\ufeffMy word vectors\r\n\r\nSoup\t1\t2\r\nsoup\t9\t9\r\ntea\t3e0\t4\r\n",
        "soup 1 2\n. . . 5 6\n\u00a0 7 8\ntea 3 4",
    ],
)
def test_a_vectors_file_as_people_have_it(tmp_path, content):
    found, mask = read(tmp_path, content)([("SOUP", "bread"), ("tea",)])
    assert found.tolist() == [[[1, 2], [0, 0]], [[3, 4], [0, 0]]]
    assert mask.tolist() == [[True, True], [True, False]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("soup 1 2\ntea 3\n", "line 2: this is not a word and 2 numbers"),
        ("soup 1 2\ntea 3 4 5\n", "line 2: this is not a word and 2 numbers"),
        ("soup 1 2\ntea 3 nan\n", "line 2"),
        ("Suppe 1 2\n", "no word of the training data"),
        ("soup,1,2\n", "no word of the training data"),
    ],
)
def test_a_faulty_vectors_file_is_refused(tmp_path, content, message):
    with pytest.raises(QuadgenError, match=message):
        read(tmp_path, content)


def test_rare_words_are_kept_only_if_the_training_data_has_them(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "_COMMON_WORDS", 1)
    table = read(tmp_path, "the 0 1\ntea 3 4\nsoup 1 2\n")
    assert [table.knows(word) for word in ("the", "tea", "soup")] == [True, False, True]


def test_a_word_of_several_tokens_gets_their_mean(bert):
    table = WordVectors.of_encoder(str(bert), 8)
    rows = [table.table.weight[table.tokenizer.backend.token_to_id(token)] for token in ("soup", "##s")]
    torch.testing.assert_close(table([("Soups",)])[0][0, 0], (rows[0] + rows[1]) / 2)
    assert table.size == 8
