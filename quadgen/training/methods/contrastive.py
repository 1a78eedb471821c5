"""GEN-SCL: supervised contrastive losses on the encoder's summary of each sentence."""

from collections.abc import Hashable, Sequence

import torch
import torch.distributed
import torch.nn.functional as F
from torch import Tensor, nn

from quadgen.quads import label_key
from quadgen.targets.sentences import Sentence

TEMPERATURE = 0.25
# The paper's 0.05, times the ratio of temperatures that its code also applies.
WEIGHT = 0.05 * TEMPERATURE / 0.07


def characteristics(sentence: Sentence) -> tuple[Hashable, Hashable, Hashable]:
    """A sentence's sentiment, and whether its aspects and its opinions are implicit, explicit or both."""
    sentiments = frozenset(label_key(quad.sentiment or "") for quad in sentence.quads)
    return (
        sentiments if len(sentiments) <= 1 else "mixed",
        frozenset(quad.aspect is None for quad in sentence.quads),
        frozenset(quad.opinion is None for quad in sentence.quads),
    )


def supervised_contrastive(views: Tensor, labels: Sequence[Hashable]) -> Tensor:
    """SupCon over [views, sentences, width], with every view as an anchor."""
    points = F.normalize(views.flatten(0, 1).float(), dim=1)
    same = torch.tensor([[a == b for b in labels] for a in labels], device=views.device).repeat(
        len(views), len(views)
    )
    itself = torch.eye(len(points), dtype=torch.bool, device=views.device)
    log_probs = (points @ points.T / TEMPERATURE).masked_fill(itself, -torch.inf).log_softmax(dim=1)
    positives = same & ~itself
    return -(log_probs.masked_fill(~positives, 0).sum(dim=1) / positives.sum(dim=1)).mean()


def _summed_over_processes(mine: Tensor) -> Tensor:
    """Every process goes on to the same loss, so the sum of their gradients is a multiple of this one's."""
    total = mine.detach().clone()
    torch.distributed.all_reduce(total)
    return total + (mine - mine.detach()) * torch.distributed.get_world_size()


class Contrastive(nn.Module):
    def __init__(self, width: int, dropout_rate: float) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.dropout = nn.Dropout(dropout_rate)

    def forward(self, summaries: Tensor, mine: Sequence[int], sentences: Sequence[Sentence]) -> Tensor:
        """The loss over all `sentences`, of which this process has encoded those at `mine`."""
        with torch.autocast(summaries.device.type, enabled=False):
            views = summaries.new_zeros(2, len(sentences), summaries.shape[1])
            views[:, list(mine)] = torch.stack([summaries, self.dropout(summaries)])
            if torch.distributed.is_initialized():
                views = _summed_over_processes(views)
            labels = zip(*map(characteristics, sentences), strict=True)
            losses = [
                supervised_contrastive(head(views), kind)
                for head, kind in zip(self.heads, labels, strict=True)
            ]
            return WEIGHT * torch.stack(losses).sum()
