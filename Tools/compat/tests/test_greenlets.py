"""greenlet and gevent, which copy native stacks away and back."""

from .stacks import StackTest


class GreenletTest(StackTest):
    def test_switching(self):
        self.record_program("use_greenlet.py", "switching")
        for label in "shallow", "deep", "grown":
            self.assert_greenlet_stack(label)
        self.assert_stack("main")
        self.assert_stack("end")

    def test_switching_across_activation_and_deactivation(self):
        self.record_program("use_greenlet.py", "toggling", backend=None)
        self.assert_greenlet_stack("started_off")
        self.assert_greenlet_stack("started_on")
        self.assert_stack("main")
        self.assertEqual(self.samples_at("while_off"), [])

    def test_random_switches_and_toggles(self):
        self.record_program("use_greenlet.py", "churn")
        for index in range(6):
            self.assert_greenlet_stack(f"worker_{index}")
        self.assert_stack("main")

    def test_gevent(self):
        self.record_program("use_gevent.py")
        for label in "first", "started_off", "started_on":
            self.assert_greenlet_stack(label)
        self.assert_stack("main")
        self.assertEqual(self.samples_at("while_off"), [])
