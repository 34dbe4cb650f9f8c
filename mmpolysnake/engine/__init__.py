"""MMEngine's Runner, made safe to kill and to load from, and able to run on CPUs what it runs on GPUs."""
