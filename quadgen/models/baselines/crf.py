"""A linear-chain conditional random field."""

import torch
from torch import Tensor, nn


class Crf(nn.Module):
    """Emissions are [sentences, words, tags], and `mask` tells the words from the padding."""

    def __init__(self, tags: int) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.zeros(tags, tags))  # from the row's tag to the column's
        self.opening, self.closing = (nn.Parameter(torch.zeros(tags)) for _ in range(2))

    def forward(self, emissions: Tensor, mask: Tensor, tags: Tensor) -> Tensor:
        """The log-probability of each sentence's tags."""
        last = tags.take_along_dim(mask.sum(dim=1, keepdim=True) - 1, dim=1)[:, 0]
        emitted = emissions.take_along_dim(tags[..., None], dim=2)[..., 0] * mask
        moved = self.transitions[tags[:, :-1], tags[:, 1:]] * mask[:, 1:]
        path = self.opening[tags[:, 0]] + emitted.sum(dim=1) + moved.sum(dim=1) + self.closing[last]
        totals = self.opening + emissions[:, 0]
        for word in range(1, emissions.shape[1]):
            further = (totals[..., None] + self.transitions).logsumexp(dim=1) + emissions[:, word]
            totals = torch.where(mask[:, word, None], further, totals)
        return path - (totals + self.closing).logsumexp(dim=1)

    def likeliest(self, emissions: Tensor, mask: Tensor) -> Tensor:
        """Viterbi's tags, [sentences, words]. The padding repeats a sentence's last tag."""
        best, pointers = self.opening + emissions[:, 0], []
        stay = torch.arange(emissions.shape[2], device=emissions.device)
        for word in range(1, emissions.shape[1]):
            further, previous = (best[..., None] + self.transitions).max(dim=1)
            best = torch.where(mask[:, word, None], further + emissions[:, word], best)
            pointers.append(torch.where(mask[:, word, None], previous, stay))
        path = [(best + self.closing).argmax(dim=1, keepdim=True)]
        for previous in reversed(pointers):
            path.append(previous.take_along_dim(path[-1], dim=1))
        return torch.cat(path[::-1], dim=1)
