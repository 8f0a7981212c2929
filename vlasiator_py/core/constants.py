"""Physical constants in SI units, with the digits that Vlasiator uses, so that results can be compared."""

BOLTZMANN = 1.3806503e-23
ELECTRON_MASS = 9.10938188e-31
ELEMENTARY_CHARGE = 1.60217653e-19
MU_0 = 1.25663706e-6
PROTON_MASS = 1.67262158e-27
