"""The test oracle: it decides whether a value or a derivative is right. docs/rule.md gives the rule."""
