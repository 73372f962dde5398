tests:
  - name: finds a city whatever its case
    tool: get_weather
    arguments: {city: oslo}
    expect:
      text: "Oslo: 20 °C, partly cloudy."
      output: {city: Oslo, celsius: 20}
  - name: finds an airport, under the tool's former name too
    tool: airport_weather
    arguments: {airport: HND}
    expect:
      output: {city: Tokyo, celsius: 26}
  - name: lists the known cities when it has no match
    tool: get_weather
    arguments: {city: Atlantis}
    expect:
      error: EXECUTION_ERROR
      contains: Lisbon, Oslo, Tokyo
  - name: refuses what is not an airport code
    tool: lookup_weather
    arguments: {airport: Oslo}
    expect:
      error: INVALID_ARGUMENTS
