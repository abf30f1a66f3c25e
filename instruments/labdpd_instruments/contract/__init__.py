"""The contract tests of a driver: the rules of `labdpd_instruments.interfaces`, checked against an instrument.

Call `run_contract` from a test, or run `python -m labdpd_instruments.contract`. It needs no test framework.
"""

from labdpd_instruments.contract.runner import CheckResult, run_contract
from labdpd_instruments.contract.session import ContractOptions

__all__ = ["CheckResult", "ContractOptions", "run_contract"]
