import pytest

from labdpd.config.codes import ConfigCode
from labdpd.config.issues import MAX_LISTED_ISSUES, SetupError, ValidationIssue, build_validation_error, suggest_choice


@pytest.mark.parametrize(
    ("issue", "expected"),
    [
        (ValidationIssue("a.b", "text"), "line 2"),
        (ValidationIssue("a.c.d", "text"), "line 1"),
        (ValidationIssue("e", "text"), "mine.yaml"),
        (ValidationIssue("a.b", "text", location="line 9"), "line 9"),
    ],
)
def test_build_validation_error_assigns_nearest_location(issue, expected):
    error = build_validation_error([issue], {"": "mine.yaml", "a": "line 1", "a.b": "line 2"})
    assert str(error) == f"{expected}: {issue.key}: text"
    assert error.code == ConfigCode.INVALID_SETUP


def test_setup_error_removes_duplicate_issues():
    assert len(SetupError([ValidationIssue("a", "text")] * 3).issues) == 1


def test_setup_error_truncates_message_but_keeps_issues():
    error = SetupError([ValidationIssue(f"key{index}", "text") for index in range(MAX_LISTED_ISSUES + 5)])
    assert str(error).count("text") == MAX_LISTED_ISSUES
    assert len(error.issues) == MAX_LISTED_ISSUES + 5


@pytest.mark.parametrize(("word", "expected"), [("HMP404", ["hmp4040"]), ("xyz", ["hmp4040", "n6705"])])
def test_suggest_choice_names_closest_or_all_choices(word, expected):
    choices = ["hmp4040", "n6705"]
    assert [choice for choice in choices if choice in suggest_choice(word, choices)] == expected
