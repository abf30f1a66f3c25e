from labdpd_sim.physics.violations import SafetyViolation, ViolationCode, ViolationLog, drain_violations

OVERDRIVE = SafetyViolation(ViolationCode.OVERDRIVE, "+1 dBm")


def test_update_active_logs_each_occurrence_once():
    log = ViolationLog()
    for active in ([OVERDRIVE, OVERDRIVE], [SafetyViolation(ViolationCode.OVERDRIVE, "+2 dBm")], [], [OVERDRIVE]):
        log.update_active(active)
    assert log.violations == drain_violations() == [OVERDRIVE, OVERDRIVE]


def test_drain_violations_collects_all_logs_and_clears():
    ViolationLog().update_active([OVERDRIVE])
    ViolationLog().update_active([OVERDRIVE])
    assert [drain_violations(), drain_violations()] == [[OVERDRIVE, OVERDRIVE], []]
