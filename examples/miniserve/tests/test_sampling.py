from miniserve.sampling import candidates

SCORES = {"cat": 0.5, "dog": 0.3, "eel": 0.2}


def test_top_k_keeps_the_best():
    assert candidates(SCORES, top_k=2) == ["cat", "dog"]


def test_no_token_has_no_candidate():
    assert candidates({}) == []


def test_greedy_by_default():
    assert candidates(SCORES) == ["cat"]
