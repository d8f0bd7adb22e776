"""One side of a comparison in benchmarks/tau2.py. It prints CPU seconds per episode, with imports left out.

The reference's jobs run in its own environment, so each job imports for itself.
"""

import gzip
import json
import sys
import time
from pathlib import Path

sys.path.remove(str(Path(__file__).parent))  # Or tau2.py would hide the reference's package.

REFERENCE_SAMPLE = 20  # Its cost hardly varies between episodes, and all of them would take minutes.


def timed(work, episodes):
    began = time.process_time()
    work()
    return (time.process_time() - began) / episodes


def gradable(ending, criteria):
    return ending == "user_stop" and not ("NL_ASSERTION" in criteria.reward_basis and criteria.nl_assertions)


def reference_regrade(*paths):
    from loguru import logger
    from tau2.data_model.simulation import Results
    from tau2.evaluator.evaluator import EvaluationType, evaluate_simulation

    logger.remove()
    jobs = []
    for path in paths:
        results = Results.model_validate_json(gzip.decompress(Path(path).read_bytes()))
        tasks, domain = {task.id: task for task in results.tasks}, results.info.environment_info.domain_name
        jobs += [(run, tasks[run.task_id]) for run in results.simulations]
    jobs = [(run, task) for run, task in jobs if gradable(run.termination_reason, task.evaluation_criteria)]
    jobs = jobs[:: len(jobs) // REFERENCE_SAMPLE]
    return timed(
        lambda: [evaluate_simulation(*job, EvaluationType.ALL, False, domain, strict_replay=False) for job in jobs],
        len(jobs),
    )


def jumar_regrade(*paths):
    """Nothing is graded beforehand, so this includes working out each task's goal."""
    from jumar.suites import load_suite
    from jumar.suites.tau2.results import read_results

    jobs = []
    for results in map(read_results, map(Path, paths)):
        tasks, criteria = results.tasks_by_id(), {task.id: task.criteria for task in results.tasks}
        jobs += [
            (tasks[run.task_id], run)
            for run in results.simulations
            if gradable(run.termination_reason, criteria[run.task_id])
        ]
    suite = load_suite(results.suite)
    suite.provenance()  # Imports the pack and reads its database.
    return timed(lambda: [suite.grade(task, run.record()) for task, run in jobs], len(jobs))


def reference_live(job):
    """At its cheapest: it neither saves nor shows the episodes."""
    from loguru import logger
    from tau2.data_model.simulation import TextRunConfig
    from tau2.runner import get_tasks, run_tasks

    domain, ids, trials = json.loads(job)
    tasks = get_tasks(domain, task_ids=ids)

    def run(tasks, trials):
        config = TextRunConfig(
            domain=domain, llm_agent="openai/agent", llm_user="openai/user", num_trials=trials, log_level="CRITICAL"
        )
        results = run_tasks(config, tasks, console_display=False)
        assert all(run.termination_reason == "user_stop" for run in results.simulations)

    logger.remove()
    run(tasks[:1], 1)
    return timed(lambda: run(tasks, trials), len(tasks) * trials)


def jumar_live(job):
    """A whole bundle, with its Inspect log."""
    from jumar.evaluation import evaluate
    from jumar.workspace import Workspace

    domain, ids, trials = json.loads(job)
    agent, user, judge = (f"openai-api/scripted/{role}" for role in ("agent", "user", "judge"))
    workspace = Workspace.find(suite=f"tau2/{domain}", model=agent, roles={"user": user, "judge": judge}, concurrency=3)

    def run(out, ids, trials):
        tally = evaluate(out, workspace=workspace, task_ids=ids, trials=trials)
        assert all(episode.record.ending == "user_stop" for episode in tally.episodes) and not tally.errors

    run("first", ids[:1], 1)
    return timed(lambda: run("timed", ids, trials), len(ids) * trials)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
