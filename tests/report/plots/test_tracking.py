from labdpd.report.plots.tracking import plot_tracking
from tests.report.support import get_labeled_lines, load_stored_run


def plot_steps(steps, colors):
    return plot_tracking(steps, None, name="tracking", title="", colors=colors).panels[0]


def test_plot_tracking_marks_rejected_captures_of_adaptive_rules_only():
    frozen_step, rls_step = load_stored_run("tracking-run").steps
    rejected_step = rls_step.model_copy(update={"is_accepted": False, "elapsed_s": 99.0})
    axes = plot_steps([frozen_step, rls_step, rejected_step], {})
    (crosses,) = [line for line in axes.lines if line.get_marker() == "x"]
    assert crosses.get_xydata().tolist() == [[99.0, rls_step.acpr_dbc]]


def test_plot_tracking_uses_given_rule_colors():
    lines = get_labeled_lines(plot_steps(load_stored_run("tracking-run").steps, {"frozen": "red", "rls": "green"}))
    assert {label: line.get_color() for label, line in lines.items()} == {"Frozen": "red", "RLS": "green"}
