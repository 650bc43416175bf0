"""A lab's own lock-in driver. own_lock_in.toml names it, and nothing else has to know.

This one takes the instrument as it was set up by hand, and only reads it. It speaks the SR830's
commands so that you can try it against `thzbench sim serve`; put in those of your own model.
"""

from thzbench.instruments.roles import LockIn, Reading, ReadingFlag
from thzbench.instruments.text_link import TextLink, VisaOptions


class PanelOptions(VisaOptions):
    """The `[lock_in]` table. `address`, `timeout_s` and `reconnect_s` are inherited."""

    wait_s: float


class PanelLockIn(LockIn):
    options_type = PanelOptions

    def __init__(self, name, options, links):
        super().__init__(name, options, links)
        self.link = TextLink(
            name, options, links, model="SR830", greeting="OUTX 1", advice="Is it switched on?"
        )
        self.settings()  # Demand a reply now, before anything moves.

    @property
    def settling_s(self):
        return self.options.wait_s

    def read(self):
        # Within an exchange, a lost or damaged reply becomes a retake.
        with self.link.exchange():
            self.link.write("*CLS")
            x_v, y_v = self.link.ask_numbers("SNAP? 1,2", 2)
            status = self.link.ask_integer("LIAS?", 255)
        return Reading(x_v, y_v, ReadingFlag(status & 0b1111))

    # The rest is optional.

    def identity(self):
        return self.link.identity

    def settings(self):
        """`resume` refuses to go on if these have changed."""
        with self.link.exchange():
            return {"time_constant_index": self.link.ask_integer("OFLT?", 19)}

    def recover(self):
        self.link.recover()

    def close(self):
        self.link.close()
