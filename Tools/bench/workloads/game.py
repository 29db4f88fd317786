"""Alpha-beta search for a move in four-in-a-row."""

from . import Step

WIDTH, HEIGHT = 7, 6
DIRECTIONS = [(1, 0), (0, 1), (1, 1), (1, -1)]
WIN = 1_000


class Board:
    def __init__(self) -> None:
        self.columns: list[list[int]] = [[] for _ in range(WIDTH)]
        self.player = 1

    def moves(self) -> list[int]:
        free = (x for x in range(WIDTH) if len(self.columns[x]) < HEIGHT)
        return sorted(free, key=lambda x: abs(x - WIDTH // 2))

    def play(self, x: int) -> None:
        self.columns[x].append(self.player)
        self.player = -self.player

    def undo(self, x: int) -> None:
        self.player = self.columns[x].pop()

    def owner(self, x: int, y: int) -> int:
        if 0 <= x < WIDTH and 0 <= y < len(self.columns[x]):
            return self.columns[x][y]
        return 0

    def run_from(self, x: int, y: int, dx: int, dy: int) -> int:
        length, player = 0, self.owner(x, y)
        while self.owner(x := x + dx, y := y + dy) == player:
            length += 1
        return length

    def longest_line(self, x: int) -> int:
        y = len(self.columns[x]) - 1
        return max(
            1 + self.run_from(x, y, dx, dy) + self.run_from(x, y, -dx, -dy)
            for dx, dy in DIRECTIONS
        )


def search(board: Board, depth: int, alpha: int, beta: int) -> int:
    for x in board.moves():
        board.play(x)
        score = board.longest_line(x)
        if score >= 4:
            score = WIN
        elif depth > 1:
            score = -search(board, depth - 1, -beta, -alpha)
        board.undo(x)
        alpha = max(alpha, score)
        if alpha >= beta:
            break
    return alpha


def game() -> Step:
    board = Board()
    for x in (3, 3, 2, 4, 4, 1):
        board.play(x)
    return lambda: search(board, 4, -WIN, WIN)
