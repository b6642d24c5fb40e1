"""Graph methods: DAG-DA, SLDA, DAG-DNE, DNE, LPP, NPE and UDP."""
