"""ASAM OpenSCENARIO XML and OpenDRIVE, translated into our own road, actors, steps and conditions."""
