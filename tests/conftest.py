pytest_plugins = ["tests.support.fixtures", "tests.support.model", "tests.support.processes", "tests.support.workshop"]
