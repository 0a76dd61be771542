"""OpenMM moves charged particles on its HIP platform as on its reference platform."""

import itertools

import numpy as np
import openmm

POSITIONS = np.array(list(itertools.product(range(4), repeat=3))) * 0.4
POSITIONS += np.random.default_rng(0).normal(0, 0.02, POSITIONS.shape)


def simulate(platform):
    system, force = openmm.System(), openmm.NonbondedForce()
    for i in range(len(POSITIONS)):
        system.addParticle(40)
        force.addParticle(0.2 * (-1) ** i, 0.34, 1)
    system.addForce(force)
    integrator = openmm.VerletIntegrator(0.002)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName(platform))
    context.setPositions(POSITIONS)
    integrator.step(20)
    return context.getState(getForces=True).getForces(asNumpy=True)._value


np.testing.assert_allclose(simulate("HIP"), simulate("Reference"), rtol=1e-3, atol=1e-2)
