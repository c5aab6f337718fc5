import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime import BadInput
from trainer.designing.wishes import parse_numbers


@pytest.mark.parametrize(
    "text",
    [
        "-4,-3+2j,-3-2j",
        "[-4, -3 + 2i, -3 - 2i]",
        " \N{MINUS SIGN}4; -3+2J; -3-2J ",
        "[-4.+0.j -3.+2.j -3.-2.j]",
    ],
)
def test_poles_read_as_they_are_typed_or_pasted(text):
    assert parse_numbers(text, "poles") == [-4, -3 + 2j, -3 - 2j]


@settings(derandomize=True, max_examples=60)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False)), st.sampled_from([",", " ", "; "])
)
def test_numbers_come_back_as_they_were(numbers, separator):
    assert parse_numbers(separator.join(map(repr, numbers)), "q") == numbers


@settings(derandomize=True, max_examples=200)
@given(st.text("0123456789.,+-eijnfa []_", max_size=12), st.sampled_from(["q", "poles"]))
def test_any_text_gives_finite_numbers_or_a_message(text, key):
    try:
        numbers = parse_numbers(text, key)
    except BadInput as error:
        numbers = [0 if "Cannot read" in str(error) else None]
    assert all(number - number == 0 for number in numbers)


def test_a_vast_text_is_refused():
    with pytest.raises(BadInput, match="limit"):
        parse_numbers("1," * 10_000, "q")
