from casewatch.kafka.input.silence import Silence, SilenceMemory

HOUR = 3600


def alert_hours(busy, hours, alert_after=None):
    silence, total, alerts = Silence(SilenceMemory(), alert_after), 0, []
    for second in range(10**6, 10**6 + hours * HOUR, 20):
        hour = (second - 10**6) / HOUR
        total += busy(hour)
        if silence.look(total, second):
            alerts.append(int(hour))
    return alerts


def test_each_silence_raises_one_alert_and_one_outage_does_not_hide_the_next():
    assert alert_hours(lambda hour: not (1 <= hour < 5 or 6 <= hour < 7), 8) == [1, 6]


def test_nights_become_usual_and_a_longer_silence_still_alerts():
    assert alert_hours(lambda hour: hour % 24 < 12 and hour < 120, 150) == [12, 36, 132]


def test_a_topic_that_never_had_an_event_is_not_silent():
    assert alert_hours(lambda hour: False, 2) == []


def test_the_setting_replaces_what_is_learned():
    assert alert_hours(lambda hour: hour % 24 < 12, 72, alert_after=2.5 * HOUR) == [14, 38, 62]
    assert alert_hours(lambda hour: hour < 1, 3, alert_after=0) == []
