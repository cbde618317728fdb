from gnnserve.train.recipe import Training
from gnnserve.train.schedule import Schedule


def test_schedules():
    plateau = Training(schedule="plateau", patience=2, learning_rate=4e-5)
    assert [Schedule(plateau, 1, [5] + [4] * n).learning_rate(1) for n in (2, 3, 6)] == [
        4e-5,
        2e-5,
        1e-5,
    ]
    assert [Schedule(plateau, 1, [5] + [4] * n).finished for n in (8, 9)] == [False, True]
    patient = Training(schedule="constant", patience=2)
    assert [Schedule(patient, 1, s).finished for s in ([1, 0, 2, 1], [1, 0, 2, 1, 2])] == [
        False,
        True,
    ]
