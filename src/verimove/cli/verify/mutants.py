"""`verimove verify mutants`."""

from contextlib import closing

import joblib

from verimove.cli.options import Count, Json
from verimove.cli.output import progress_bar, say, say_json
from verimove.verify.space import CONTROL, MUTANTS, run_mutants


def mutants(*, jobs: Count | None = None, json: Json = False) -> int:
    """Plant faults in temporary copies of the event engine, and see that `verify space` finds each.

    Parameters
    ----------
    jobs
        Processes. The default is one for each core.
    """
    trials = (CONTROL, *MUTANTS)
    results = {}
    verdicts = run_mutants(trials, jobs or joblib.cpu_count())
    with progress_bar("verifying") as progress, closing(verdicts) as ended:
        for each in ended:
            results[each.name] = each
            progress(len(results), len(trials))
    control, *planted = (results[trial.name] for trial in trials)
    caught = sum(each.result == "caught" for each in planted)
    if json:
        survived = len(planted) - caught
        say_json({"control": control, "mutants": planted, "caught": caught, "survived": survived})
    else:
        for each in (control, *planted):
            say(f"{each.result:6}  {each.name}: {each.detail}")
        say(f"Caught {caught} of {len(planted)}.")
    return int(control.result != "passed" or caught < len(planted))
