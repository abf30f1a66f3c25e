"""The procedures by name, each with the rules of its plan and the source of its points."""

from collections.abc import Callable
from dataclasses import dataclass

from labdpd.config.search_bounds import list_bound_points
from labdpd.procedures.characterization.procedure import CharacterizationProcedure, reduce_setup
from labdpd.procedures.linearization import LinearizationProcedure
from labdpd.procedures.optimization.point_source import OptimumSearch
from labdpd.procedures.optimization.procedure import OptimizationProcedure
from labdpd.procedures.planning import Plan, PlanRules
from labdpd.procedures.point_sources import GridSweep, PointSource
from labdpd.procedures.procedure import Procedure
from labdpd.procedures.tracking import TrackingProcedure
from labdpd.results.records import ProcedureName


@dataclass(frozen=True)
class ProcedureDefinition:
    """Everything that distinguishes one command's run from another's.

    Attributes:
        procedure: What is measured at each point.
        plan_rules: How the setup becomes validated points.
        create_point_source: Returns the source of the points of a plan.
    """

    procedure: Procedure
    plan_rules: PlanRules
    create_point_source: Callable[[Plan], PointSource] = lambda plan: GridSweep(plan.points)


_LINEARIZATION = LinearizationProcedure()
_TRACKING = TrackingProcedure()
_CHARACTERIZATION = CharacterizationProcedure()
_OPTIMIZATION = OptimizationProcedure()

PROCEDURES: dict[ProcedureName, ProcedureDefinition] = {
    "run": ProcedureDefinition(_LINEARIZATION, PlanRules(validate_setup=_LINEARIZATION.validate_setup)),
    "track": ProcedureDefinition(_TRACKING, PlanRules(validate_setup=_TRACKING.validate_setup)),
    "characterize": ProcedureDefinition(
        _CHARACTERIZATION,
        PlanRules(validate_setup=_CHARACTERIZATION.validate_setup, reduce_setup=reduce_setup, allows_unmodulated=True),
    ),
    "optimize": ProcedureDefinition(
        _OPTIMIZATION,
        PlanRules(validate_setup=_OPTIMIZATION.validate_setup, list_points=list_bound_points),
        OptimumSearch,
    ),
}
