from cyclopts import App

parser = App(name="parser", help="Train, run and score a constituency parser.")
