from cyclopts import App

experiment = App(name="experiment", help="Rerun the paper's experiments.")
