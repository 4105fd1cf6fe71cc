package operator

import "testing"

func TestASettingGivesBackItsWindows(t *testing.T) {
	for _, want := range []Windows{
		{Size: 1, Slide: 1},
		{Size: 86_400_000, Slide: 86_400_000, Offset: 79_200_001},
		{Size: 90_001, Slide: 1500, Offset: 7, Domain: ProcessingTime},
		{Size: 5, Slide: 60_000},
		{Shape: SessionWindows, Size: 1_800_000},
		{Shape: CountWindows, Size: 12},
	} {
		present := Windows{Shape: want.Shape, Domain: want.Domain, Size: 3, Offset: 1}
		if got, err := present.withSetting(want.setting()); got != want || err != nil {
			t.Errorf("%q gives %+v, %v", want.setting(), got, err)
		}
	}
}

func TestAnEditedSettingThatDescribesNoWindowsIsRefused(t *testing.T) {
	for _, setting := range []string{
		"",
		"tumbling windows of 0s in event time",
		"tumbling windows of 1.5ms in event time",
		"tumbling windows of 1s, offset by 2s, in event time",
		"sliding windows of 1s every 0s in event time",
		"sliding windows of 1h0m0s every 1ms in event time",
		"tumbling windows of 1s in processing time",
		"sessions with a gap of 1s in event time",
	} {
		if got, err := (Windows{Size: 1, Slide: 1}).withSetting(setting); err == nil {
			t.Errorf("%q gives %+v", setting, got)
		}
	}
}
