"""The suites. Each is one folder that owns its tasks, rules, pages, judge, oracle and audit."""
