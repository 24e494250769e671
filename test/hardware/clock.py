"""The time of the stand-in service and of the code that waits for it. Only sleeping moves it."""


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


CLOCK = Clock()
