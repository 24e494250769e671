"""What every layer says about circuits: gates, steps, angles, states and observables."""
