tests:
  - name: keeps its suffixed name
    tool: get_weather_2
    expect:
      text: "Mars: about -60 °C, dusty."
