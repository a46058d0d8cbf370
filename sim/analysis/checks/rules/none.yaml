description: No timing rules, so that only the scenarios' expectations are judged.
checks: []
