from plugin import Counter


def test_episodes_are_counted(capsys):
    counter = Counter()
    counter.after_episode({"reward": 1})
    counter.after_episode({"reward": 0})
    counter.after_step({"step": 1})
    assert capsys.readouterr().out == "step 1: 2 episodes so far\n"
