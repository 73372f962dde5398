# Two triggers, each its own tool with its own parameters, sharing the steps below them.
name: Weather
description: Typical weather in a few cities, from a built-in table.
triggers:
  - name: Get weather
    description: The typical June weather in a city.
    parameters:
      city: {type: string, description: "A city's name, such as Oslo"}
  - name: Lookup weather
    description: The typical June weather at an airport.
    aliases: [airport_weather]
    parameters:
      airport: {type: string, description: An IATA code, pattern: "^[A-Z]{3}$"}
steps:
  places:
    value:
      - {city: Lisbon, airport: LIS, celsius: 26, sky: sunny}
      - {city: Oslo, airport: OSL, celsius: 20, sky: partly cloudy}
      - {city: Tokyo, airport: HND, celsius: 26, sky: rainy}
  by_city:
    only: [Get weather]
    for_each: steps.places
    when: item.city | lower == input.city | lower
    value: "{{ item }}"
  by_airport:
    only: [Lookup weather]
    for_each: steps.places
    when: item.airport == input.airport
    value: "{{ item }}"
  matches:
    value: "{{ steps.by_city or steps.by_airport or [] }}"
  unknown_place:
    when: not steps.matches
    fail: "No such place. Known cities: {{ steps.places | map(attribute='city') | join(', ') }}."
  place:
    value: "{{ steps.matches[0] }}"
returns:
  - "{{ steps.place.city }}: {{ steps.place.celsius }} °C, {{ steps.place.sky }}."
output:
  city: "{{ steps.place.city }}"
  celsius: "{{ steps.place.celsius }}"
