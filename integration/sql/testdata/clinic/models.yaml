- name: patient_search
  query: |
    SELECT p.PatientID, RTRIM(p.MRN) 'MRN', UPPER(p.Name) AS [Name], CONVERT(char(10), p.DOB, 23) DOB,
           CASE WHEN DATEADD(yy, 18, p.DOB) > GETDATE() THEN 'minor' ELSE 'adult' END AgeGroup, pcp.FullName AS Pcp
    FROM clin.Patient AS p LEFT JOIN clin.Provider AS pcp ON pcp.ProviderID = p.PcpID
    WHERE p.MergedInto IS NULL
  children:
    - name: phones
      parentLink: [PatientID]
      query: SELECT p.PatientID, ph.Kind, ph.Number FROM clin.Patient p CROSS APPLY (VALUES ('home', p.HomePhone), ('mobile', p.Mobile)) ph (Kind, Number) WHERE ph.Number IS NOT NULL
    - name: allergies
      parentLink: [PatientID]
      query: SELECT p.PatientID, JSON_VALUE(a.[value], '$.name') AS Allergen FROM clin.Patient p CROSS APPLY OPENJSON(p.Profile, '$.allergies') a ORDER BY CAST(a.[key] AS int)
- name: patient_chart
  query: SELECT PatientID, Name FROM clin.Patient
  children:
    - name: visits
      parentLink: [PatientID]
      query: SELECT v.VisitID, ISNULL(m.MergedInto, m.PatientID) AS PatientID, v.StartsAt, v.Status FROM clin.vVisit v JOIN clin.Patient m ON m.PatientID = v.PatientID ORDER BY v.StartsAt DESC
- name: visit_summary
  query: SELECT v.* FROM clin.vVisit v
  children:
    - name: diagnoses
      parentLink: [VisitID]
      query: SELECT d.VisitID, d.Icd, c.Descr FROM clin.Diagnosis d LEFT JOIN clin.Code c ON c.CodeSet = 'ICD' AND d.Icd LIKE c.Code + '%' ORDER BY d.Seq
- name: latest_labs
  query: SELECT PatientID, MRN FROM clin.Patient
  children:
    - name: labs
      parentLink: [PatientID]
      query: |
        SELECT TOP 1 WITH TIES l.PatientID, l.Test, l.Result,
               CASE WHEN TRY_CONVERT(decimal(6,1), l.Result) NOT BETWEEN r.Low AND r.High THEN 'abnormal' END AS Flag
        FROM clin.Lab l LEFT JOIN clin.RefRange r ON r.Test = l.Test
        ORDER BY ROW_NUMBER() OVER (PARTITION BY l.PatientID, l.Test ORDER BY l.TakenAt DESC)
- name: medication_alerts
  query: SELECT p.PatientID, p.Name FROM clin.Patient p WHERE (SELECT COUNT(1) FROM clin.Rx WHERE Rx.PatientID = p.PatientID) > 0
  children:
    - name: alerts
      parentLink: [PatientID]
      query: |
        WITH active AS (SELECT * FROM clin.Rx WHERE CAST(GETDATE() AS date) BETWEEN StartDate AND ISNULL(DATEADD(d, Days, StartDate), '99991231'))
        SELECT a.PatientID, a.Drug, b.Drug AS Other, i.Severity FROM active a, active b, clin.Interaction i
        WHERE a.PatientID = b.PatientID AND i.DrugA = a.Drug AND i.DrugB = b.Drug
- name: provider_directory
  query: |
    WITH up AS (SELECT DeptID AS StartID, DeptID, ParentID, Name, 0 AS lvl FROM clin.Department
                UNION ALL SELECT up.StartID, d.DeptID, d.ParentID, d.Name, lvl + 1 FROM clin.Department d INNER JOIN up ON up.ParentID = d.DeptID)
    SELECT p.ProviderID, p.FullName, CAST(p.Flags & 2 AS bit) AS Telehealth, '["' + REPLACE(p.Languages, ';', '","') + '"]' AS Languages,
           (SELECT STRING_AGG(Name, ' > ') WITHIN GROUP (ORDER BY lvl DESC) FROM up WHERE StartID = p.DeptID) AS Department,
           (SELECT MIN(StartsAt) FROM clin.Visit WHERE ProviderID = p.ProviderID AND StartsAt > CURRENT_TIMESTAMP) AS NextVisit
    FROM clin.Provider p
- name: day_schedule
  key: [ProviderID, Day]
  query: |
    SELECT v.ProviderID, CONVERT(varchar(8), v.StartsAt, 112) AS [Day], COUNT_BIG(*) AS Visits, SUM(CAST(v.Minutes AS int)) AS Booked
    FROM clin.Visit v GROUP BY v.ProviderID, CONVERT(varchar(8), v.StartsAt, 112)
  children:
    - name: slots
      parentLink: [ProviderID, Day]
      query: |
        SELECT v.ProviderID, CONVERT(varchar(8), v.StartsAt, 112) AS [Day], FORMAT(v.StartsAt, 'HH:mm') AS [At],
               IIF(EXISTS (SELECT NULL FROM clin.Visit o WHERE o.ProviderID = v.ProviderID AND o.VisitID != v.VisitID AND o.StartsAt < DATEADD(n, v.Minutes, v.StartsAt) AND v.StartsAt < DATEADD(n, o.Minutes, o.StartsAt)), 1, 0) AS Clash
        FROM clin.Visit v ORDER BY v.StartsAt
- name: receivables
  query: |
    SELECT v.PatientID, SUM(CASE WHEN DATEDIFF(DAY, c.DueDate, GETDATE()) <= 30 THEN c.Amount - c.Paid ELSE $0 END) AS [Current],
           SUM(CASE WHEN DATEDIFF(DAY, c.DueDate, GETDATE()) > 30 THEN c.Amount - c.Paid ELSE 0 END) AS [Over 30], FORMAT(SUM(c.Amount), 'C', 'en-US') AS Billed
    FROM Charge c RIGHT JOIN clin.Visit v ON v.VisitID = c.VisitID GROUP BY v.PatientID HAVING SUM(c.Amount - c.Paid) > 0
- name: possible_duplicates
  query: |
    SELECT p.PatientID, p.Name, COUNT(*) OVER (PARTITION BY p.DOB) - 1 AS SameBirthday,
           (SELECT d.PatientID AS id, d.MRN AS mrn FROM clin.Patient d WHERE d.DOB = p.DOB AND d.PatientID <> p.PatientID AND LEFT(d.Name, 1) = LEFT(p.Name, 1) ORDER BY d.PatientID FOR JSON PATH, INCLUDE_NULL_VALUES) AS Candidates
    FROM clin.Patient p
- name: care_gaps
  query: |
    SELECT DISTINCT v.PatientID, last.Result AS LastA1c, gap.Days AS LongestGap
    FROM clin.Visit v JOIN clin.Diagnosis d ON d.VisitID = v.VisitID AND LEFT(d.Icd, 3) IN ('E11', 'I10')
    OUTER APPLY (SELECT Result FROM clin.Lab l WHERE l.PatientID = v.PatientID AND Test = 'A1C' ORDER BY TakenAt DESC OFFSET 0 ROWS FETCH NEXT 1 ROWS ONLY) last
    OUTER APPLY (SELECT MAX(g.Days) AS Days FROM (SELECT DATEDIFF(dd, LAG(StartsAt) OVER (ORDER BY StartsAt), StartsAt) AS Days FROM clin.Visit x WHERE x.PatientID = v.PatientID) g) gap
    WHERE v.PatientID NOT IN (SELECT MergedInto FROM clin.Patient WHERE MergedInto IS NOT NULL)
