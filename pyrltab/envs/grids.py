"""The grid worlds of Sutton and Barto, Reinforcement Learning: An Introduction, 2nd edition."""

from pyrltab.envs.gridworld import GridWorld


class CliffWalking(GridWorld):
    """Example 6.6: each step costs 1, and a fall costs 100 and a new start. Indexed as in Gymnasium."""

    def __init__(self, *, slip: float = 0.0, max_steps: float | None = None) -> None:
        layout = """
            ............
            ............
            ............
            SCCCCCCCCCCG
        """
        super().__init__(layout, cliffs="C", rewards={"C": -100}, slip=slip, max_steps=max_steps)


class WindyGridWorld(GridWorld):
    """Example 6.5: a wind blows upwards through the middle columns. The shortest path takes 15 steps."""

    def __init__(self, *, max_steps: float | None = None) -> None:
        layout = """
            ..........
            ..........
            ..........
            S......G..
            ..........
            ..........
            ..........
        """
        super().__init__(layout, wind=[0, 0, 0, 1, 1, 1, 2, 2, 1, 0], max_steps=max_steps)


class DynaMaze(GridWorld):
    """Example 8.1: only reaching the goal pays, 14 steps away. The book uses gamma 0.95."""

    def __init__(self, *, max_steps: float | None = None) -> None:
        layout = """
            .......#G
            ..#....#.
            S.#....#.
            ..#......
            .....#...
            .........
        """
        super().__init__(layout, step_reward=0, rewards={"G": 1}, max_steps=max_steps)


class GridWorld5x5(GridWorld):
    """Example 3.5, a continuing task: A jumps to a for 10, B to b for 5, and the edge costs 1."""

    def __init__(self, *, max_steps: float | None = None) -> None:
        layout = """
            .A.B.
            .....
            ...b.
            .....
            .a...
        """
        jumps = {"A": ("a", 10), "B": ("b", 5)}
        super().__init__(layout, step_reward=0, bump_reward=-1, jumps=jumps, max_steps=max_steps)


class GridWorld4x4(GridWorld):
    """Example 4.1: two corners end the episode, and each step costs 1."""

    def __init__(self, *, max_steps: float | None = None) -> None:
        super().__init__(["G...", "....", "....", "...G"], max_steps=max_steps)
