import pyrltab as rl


def test_a_notebook_shows_a_solution_by_label_and_as_text():
    env = rl.MDP.from_function(lambda state, action: [(1, state, 2, True)], start="<i>", actions=["go"])
    assert "<tr><td>&lt;i&gt;</td><td>go</td><td>2</td></tr>" in rl.solve(env, 1)._repr_html_()


def test_a_long_table_is_cut_short():
    html = rl.evaluate(rl.envs.RandomWalk(99), None, 1)._repr_html_()
    assert html.count("<tr>") == 32
    assert "<td>...</td>" in html
