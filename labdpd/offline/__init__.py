"""Model fitting, analysis and predistortion of recorded files, without instruments."""
