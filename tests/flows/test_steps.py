import pytest

from dimred_tasks.step import _stop_first


def fail_to_clean_up_after(cause):
    try:
        raise cause
    finally:
        raise OSError("Directory not empty")


@pytest.mark.parametrize(
    ("cause", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (ValueError, OSError)]
)
def test_a_fault_while_stopping_is_the_stop_and_so_not_retried(cause, raised):
    with pytest.raises(raised):
        _stop_first(fail_to_clean_up_after, cause)
