"""`audit inspect` on files: the one report that also answers for a file that cannot be loaded."""

from dataclasses import replace

from audit.cli.job import Job
from audit.cli.options import ReportOptions
from audit.cli.output import Output
from audit.cli.reporting import answer, context_of, finished, loaded_logs, new_database, refuse_if_strict
from audit.ingest.files import find_files
from audit.ingest.loader import Loader
from audit.ingest.survey import survey
from audit.model import Report, Survey
from audit.reports.inspection import inspection
from audit.reports.quality import input_findings


def inspect_inputs(options: ReportOptions) -> int:
    inputs = options.inputs
    if inputs.db:
        return answer(options, inspection)
    output = Output(options.settings, keep=inputs.paths or ())
    context = context_of(options, output)

    def report() -> Report:
        database, mapping = new_database(job, inputs), context.config.mapping
        surveys = []
        loader = Loader(database, context.config.reading, job.progress, positions=False)
        loaded = loader.load(
            find_files(inputs.paths or (), job.scratch),
            describe=True,
            on_sample=lambda name, rows: surveys.append(survey(name, rows, mapping)),
        )
        refusals = {file.name: str(why) for file, why in loaded.passed_over}
        if not surveys:
            loaded.require_logs()
        loaded.require_everything(inputs.strict)
        refuse_if_strict(inputs, loaded.sources)
        sampled = {item.name for item in surveys}
        surveys.extend(Survey(name, [], {}, why) for name, why in refusals.items() if name not in sampled)
        loaded.passed_over = [(file, why) for file, why in loaded.passed_over if file.name not in sampled]
        logs = loaded_logs(job, database, loaded, context)
        found = inspection(logs, [replace(item, refusal=refusals.get(item.name)) for item in surveys])
        return finished(found, context.config, input_findings(logs))

    with Job() as job:
        return output.deliver(job, report)
