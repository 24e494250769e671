from .mnist import fetch_mnist as fetch_mnist, load_mnist as load_mnist
from .phases import (
    load_phase_states as load_phase_states,
    make_phase_states as make_phase_states,
    phase_grid as phase_grid,
)
from .split import Split as Split
from .stand_ins import STAND_INS as STAND_INS, make_stand_in as make_stand_in
