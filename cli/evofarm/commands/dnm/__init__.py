import click

from evofarm.commands.dnm import fit, forecast, predict, study


@click.group(commands=[fit.fit, predict.predict, forecast.forecast, study.study])
def dnm() -> None:
    """Train dendritic neurons: small, readable models of tables and series.

    Try: evo-coord dnm fit patients.csv --target diagnosis
    """
