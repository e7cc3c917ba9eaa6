"""Context for each column: from its neighbours by a convolution, then from all columns by attention."""

from torch import Tensor, nn

WIDTH, HEADS = 120, 8


class SequenceEncoder(nn.Module):
    """[N, channels, 1, columns] to [N, columns, 120]."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shortcut = nn.Sequential(nn.Conv2d(channels, WIDTH, 1), nn.SiLU())
        self.narrow = nn.Sequential(nn.Conv2d(channels, WIDTH, 1), nn.SiLU())
        self.local = nn.Sequential(nn.Conv2d(WIDTH, WIDTH, (1, 7), padding=(0, 3), groups=WIDTH), nn.SiLU())
        self.blocks = nn.Sequential(AttentionBlock(), AttentionBlock(), nn.LayerNorm(WIDTH, eps=1e-6))

    def forward(self, features: Tensor) -> Tensor:
        narrow = self.narrow(features)
        columns: Tensor = self.blocks(_as_columns(narrow + self.local(narrow)))
        return columns + _as_columns(self.shortcut(features))


class AttentionBlock(nn.Module):
    """A pre-norm transformer block."""

    def __init__(self) -> None:
        super().__init__()
        self.query_key_value = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge_heads = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.SiLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, columns: Tensor) -> Tensor:
        query, key, value = self.query_key_value(columns).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        columns = columns + self.merge_heads(attended.transpose(1, 2).flatten(2))
        updated: Tensor = columns + self.feed_forward(columns)
        return updated


def _as_columns(features: Tensor) -> Tensor:
    return features.squeeze(2).mT
